"""Writes the manual's table of keys from the one in the code."""

import re
from pathlib import Path

from ciwatch.ui.keys import SECTIONS, shown

PAGE = Path(__file__).resolve().parents[1] / "docs" / "usage.md"
_TABLE = re.compile(r"(?<=<!-- keys -->\n).*(?=<!-- end of keys -->)", re.DOTALL)


def with_current_keys(page):
    rows = ["| Key | Does |", "|---|---|"]
    for title, keys in SECTIONS.items():
        rows.append(f"| **{title}** | |")
        rows += [f"| {' '.join(f'`{each}`' for each in shown(key))} | {key.tooltip} |" for key in keys]
    assert _TABLE.search(page)
    return _TABLE.sub(lambda _: "\n".join(rows) + "\n", page)


if __name__ == "__main__":
    PAGE.write_text(with_current_keys(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
