#!/usr/bin/env python3
"""Prints docs/commands.md from the program's own help.

scripts/command-reference.py build/bin/envctl >docs/commands.md
"""

from __future__ import annotations

import re
import subprocess
import sys
from typing import Iterator

PREFACE = """# Commands

`scripts/command-reference.py` makes this page from `envctl --help`.

The exit status is 0 for done, 1 for failed or faults found, and 2 for a wrong command line; `run`
exits as its command does. Data goes to stdout and all else to stderr. Colour is used only on a
terminal, and never if `NO_COLOR` is set.
"""


def sections(program: str, words: list[str]) -> Iterator[str]:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    heading = f"## {' '.join(words)}\n\n" if words else ""
    yield f"{heading}```text\n{text}```\n"
    if "[COMMAND]" in text:
        for name in re.findall(r"^  (\w[\w-]*)", text, re.MULTILINE):
            yield from sections(program, [*words, name])


if __name__ == "__main__":
    print(PREFACE, *sections(sys.argv[1], []), sep="\n", end="")
