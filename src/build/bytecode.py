"""Compiles sources: `python -c THIS FROM TO`, with their names on stdin, each ended by NUL.

The results are checked against a hash of the source (PEP 552) rather than its date, which a copy
would change.
"""

from __future__ import annotations

import gc
import marshal
import os
import sys
import warnings
from importlib.util import MAGIC_NUMBER, source_hash

CHECKED_HASH = (0b11).to_bytes(4, "little")


def shipped_code(path: str, source: bytes) -> bytes | None:
    """The code that the package itself compiled from this source; most conda packages did."""
    try:
        with open(path, "rb") as file:
            header, code = file.read(16), file.read()
    except OSError:
        return None
    if not code or header[:4] != MAGIC_NUMBER:
        return None
    if header[4] & 1:
        return code if header[8:] == source_hash(source) else None
    return code if int.from_bytes(header[12:], "little") == len(source) else None


def compile_file(root: str, output: str, name: str) -> None:
    folder, file_name = os.path.split(name)
    cached = os.path.join(
        folder, "__pycache__", f"{file_name[:-3]}.{sys.implementation.cache_tag}.pyc"
    )
    with open(os.path.join(root, name), "rb") as file:
        source = file.read()
    try:
        # The name is relative; Python puts the real one in when it imports the module.
        code = shipped_code(os.path.join(root, cached), source) or marshal.dumps(
            compile(source, name, "exec", dont_inherit=True)
        )
    except (SyntaxError, ValueError, RecursionError):
        return  # Packages carry templates and test data that were never meant to compile.
    os.makedirs(os.path.join(output, folder, "__pycache__"), exist_ok=True)
    with open(os.path.join(output, cached), "wb") as out:
        out.write(MAGIC_NUMBER + CHECKED_HASH + source_hash(source) + code)


def main() -> None:
    warnings.simplefilter("ignore")
    gc.disable()
    try:
        for name in sys.stdin.buffer.read().split(b"\0")[:-1]:
            compile_file(sys.argv[1], sys.argv[2], os.fsdecode(name))
    except OSError as error:
        print(error.errno)
        sys.exit(str(error))


main()
