"""What the JavaScript runners have in common: file names and stack frames."""

import re

FILE = r"\S{1,300}\.(?:[cm]?[jt]sx?|vue|svelte|coffee|feature|mdx?)"
FRAME = re.compile(
    r"^ *(?:at|❯) (?:[^(]{0,200}[( ])?(?:webpack://[^/]*/)?([^\s()]{1,300}\.\w{1,6}):(\d{1,7}):\d"
)
VALUES = ("Expected", "Received")
