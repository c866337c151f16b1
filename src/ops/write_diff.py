"""Prints a unified diff of two folders, for the paths on standard input, which end in NUL."""

import difflib
import os
import sys


def lines_of(file: str) -> "list[bytes] | None":
    if not os.path.isfile(file):
        return None
    with open(file, "rb") as content:
        return content.readlines()


def main() -> None:
    before, after = sys.argv[1:]
    for path in os.fsdecode(sys.stdin.buffer.read()).split("\0")[:-1]:
        old, new = lines_of(f"{before}/{path}"), lines_of(f"{after}/{path}")
        left, right = [
            b"/dev/null" if lines is None else os.fsencode(f"{side}/{path}")
            for side, lines in (("a", old), ("b", new))
        ]
        diff = list(difflib.diff_bytes(difflib.unified_diff, old or [], new or [], left, right))
        if old != new and not diff:
            diff = [b"--- %s\n" % left, b"+++ %s\n" % right]
        text = b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in diff
        )
        if b"\0" in text or text.decode(errors="ignore").encode() != text:
            sys.exit(f"`{path}` is not UTF-8 text")
        sys.stdout.buffer.write(text)


main()
