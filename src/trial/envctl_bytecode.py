"""Keeps what the trials compile, so that no later trial and no first run compiles it again."""

import _imp
import contextlib
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from types import CodeType
from typing import Any

CHECKED_HASH = (0b11).to_bytes(4, "little")


def kept_bytecode(file: str, header: bytes) -> bytes:
    try:
        with open(file, "rb") as kept:
            data = kept.read()
    except OSError:
        return b""
    return data if data.startswith(header) else b""


def learn_hints(folder: str) -> Any:
    """The module that makes start hints, which from now on writes only when it is asked to."""
    hints = sys.modules["_envctl"].load_hints()
    hints.FOLDER = folder
    hints.START.writer, hints.START.save_at = -1, 1 << 30
    hints.START.unused.clear()
    hints.START.loaded_anyway = set(hints.START.used)
    return hints


def save_hint(name: str = "", program: str = "") -> None:
    """Of what was loaded since the last one, for a package or for a program."""
    hints: Any = sys.modules.get("_envctl_hints")
    with contextlib.suppress(OSError):
        if hasattr(hints, "FOLDER"):
            name = hints.name_for(["", program]) if program else f"import-{name}"
            hints.START.save_part(f"{hints.FOLDER}/{name}")


def keep_bytecode(folder: str, earlier: str, hints: Any) -> None:
    """`folder` is laid out like the generation, and its file `used` lists what this trial loaded.
    `earlier` is the live generation."""
    loader: Any = SourceFileLoader
    usual = loader.get_code
    used = os.open(f"{folder}/used", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def get_code(self: Any, name: str) -> Any:
        cached = cache_from_source(self.path)
        if not cached.startswith(f"{sys.prefix}/") or os.path.exists(cached):
            return usual(self, name)
        place = cached[len(sys.prefix) + 1 :]
        source = self.get_data(self.path)
        header = MAGIC_NUMBER + CHECKED_HASH + source_hash(source)
        data = kept_bytecode(f"{folder}/{place}", header)
        if not data:
            data = kept_bytecode(f"{earlier}/{place}", header) or header + marshal.dumps(
                compile(source, os.path.basename(self.path), "exec", dont_inherit=True)
            )
            os.makedirs(os.path.dirname(f"{folder}/{place}"), exist_ok=True)
            with open(f"{folder}/{os.getpid()}", "wb") as new:
                new.write(data)
            os.replace(new.name, f"{folder}/{place}")
        with contextlib.suppress(OSError):
            self.path_stats(self.path)
            hints.START.note(self.path, cached, data)
        with contextlib.suppress(OSError):
            os.write(used, os.fsencode(place) + b"\n")
        code: CodeType = marshal.loads(data[len(header) :])
        fix_file_name: Any = _imp._fix_co_filename  # type: ignore[attr-defined]
        fix_file_name(code, self.path)
        return code

    loader.get_code = get_code
