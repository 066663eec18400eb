"""`python -m ciwatch`."""

from ciwatch.cli import main

raise SystemExit(main())
