"""The command line. `arguments.py` chooses a mode's options, and `dispatch.py` runs that mode's module."""

import gc
import re
import signal
import traceback
from collections.abc import Sequence

from ciwatch.cli.arguments import parse_arguments
from ciwatch.cli.dispatch import run_command
from ciwatch.cli.signals import SIGNALLED
from ciwatch.cli.streams import prepare_streams, print_error, write_diagnostic, write_output
from ciwatch.model.errors import CiwatchError, from_os_error
from ciwatch.model.text import clean_block


def main(argv: Sequence[str] | None = None) -> int:
    """Run ciwatch and return its exit code. Every error ends as a sentence on stderr."""
    prepare_streams()
    # Imports make many objects and no garbage, and collecting as usual would cost 50 ms of the start.
    gc.set_threshold(20_000, 10, 10)
    try:
        try:
            return run_command(parse_arguments(argv))
        finally:
            # What argparse has printed is still in the buffer.
            write_output("")
    except (CiwatchError, OSError) as error:
        failure = from_os_error(error) if isinstance(error, OSError) else error
        print_error(str(failure))
        return failure.exit_code
    except KeyboardInterrupt:
        return SIGNALLED + signal.SIGINT
    except Exception as error:
        # Frames without their variables, and no query string, so that no token or signed link is shown.
        trace = "".join(traceback.format_exception(error))
        write_diagnostic(clean_block(re.sub(r"(https?://[^\s?]*)\?\S+|Bearer \S+", r"\1…", trace)))
        print_error("This is a bug in ciwatch; please report it with the lines above.")
        return CiwatchError.exit_code
