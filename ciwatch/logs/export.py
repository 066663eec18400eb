"""Writes a log as plain text."""

from pathlib import Path

from ciwatch.logs.file import LogFile
from ciwatch.model.errors import UsageError
from ciwatch.model.files import claim_name, safe_name
from ciwatch.model.text import clean_block


def save_plain(path: Path, folder: Path, name: str) -> Path:
    """Save a copy of a log without colours or control characters, under a free name, and return its path."""
    saved = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        saved = claim_name(folder, safe_name(name) + ".log")
        with LogFile(path) as log, saved.open("w", encoding="utf-8") as output:
            for _, block in log.blocks():
                output.write(clean_block(block.decode(errors="replace").replace("\ufeff", "")))
        return saved
    except BaseException as error:
        if saved:
            saved.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise UsageError(
                f"Cannot save the log in {folder} ({error.strerror}); choose another --dir."
            ) from None
        raise
