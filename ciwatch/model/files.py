"""Names for saved files: made from untrusted text, and never those of files that exist."""

import itertools
import re
import sys
from pathlib import Path

from ciwatch.model.errors import UsageError

_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_LONGEST_NAME_BYTES = 200


def safe_name(name: str) -> str:
    """Return a name for one visible file in one folder. A dotfile in a checkout could be run by a tool."""
    # The locale may be one that cannot spell it.
    name = name.encode(sys.getfilesystemencoding(), errors="replace").decode(sys.getfilesystemencoding())
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[.-]', "_", name.strip())
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").rstrip(". ")
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def claim_name(folder: Path, name: str, *, is_folder: bool = False) -> Path:
    """Create an empty file or folder under the name, or a numbered one if it is taken. Return its path."""
    suffix = re.search(r"(?:\.tar)?\.\w+$|$", name)
    assert suffix
    path = folder / name
    for number in itertools.count(2):
        try:
            (path.mkdir if is_folder else path.touch)(exist_ok=False)
            break
        except FileExistsError:
            path = folder / f"{name[: suffix.start()]}-{number}{suffix[0]}"
    return path


def no_temporary_space(error: OSError) -> UsageError:
    """Return the error for a temporary file that could not be written."""
    return UsageError(f"Cannot write a temporary file ({error.strerror}); free some space or set TMPDIR.")
