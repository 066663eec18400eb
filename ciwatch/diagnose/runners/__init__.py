"""One module for each test runner: how it reports failed tests, and which command runs them again.

Only failed steps are read, without their echoed scripts. Earlier steps are read when none is marked as
failed, or when the failed one only relays a result, as `exit 1` and test reporters do. Colours, CRLF and
timestamps are ignored, and so are the prefixes of Docker buildx and Compose, turbo, nx, lerna, pnpm, Yarn,
concurrently, Maven, Gradle and Ant. Programs whose lines are mixed are told apart by their prefixes.

A script's retry counts for pytest, unittest, Jest, Vitest, Mocha, cargo test and go test. The later run must
have the same package, header and numbers of tests, and name all its failures. There must also be a sign of a
retry: `X || X`, a counting loop around the only test command, a notice such as "Retrying the tests", or
pytest's `--lf`.

The count is the runner's own, and a step that runs the same tests again is counted once. What did not load is
shown apart from tests. Go prints no count, so it is the failed leaves, plus one for each package that failed
without naming a test. XCTest and Swift Testing count assertions and Gradle counts tries, so for them it is
the tests that never passed.

A command has no control characters, and lets no name become an option. In an ASCII report, the shell's
`printf` spells a name's other characters; in a step's script they become `?`.

To add a runner, write a module with a `Description` of the lines that name a failed test and end a run;
`exunit.py` is an example. Add its `Runner` to `table.py`, and a recording with its expected table under
`tests/diagnose/runners/`.
"""
