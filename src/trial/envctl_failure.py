"""Describes a failure: what it says, and which files had a part in it."""

import errno
import os
import re
import sys
import traceback
from typing import Any

Report = Any
REFUSED = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.EAFNOSUPPORT,
    errno.ENETUNREACH,
    errno.ECONNREFUSED,
)
NETWORK = {"gaierror", "URLError", "ConnectionError", "NewConnectionError", "ConnectError"}


def causes_of(error: "BaseException | None") -> "list[BaseException]":
    """The first cause first."""
    causes: list[BaseException] = []
    while error is not None and not any(error is each for each in causes):
        causes.insert(0, error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return causes


def file_named_by(error: BaseException) -> str:
    """The file of the module that lacks what was asked of it."""
    found = re.search(r"(?:module|from) '([\w.]+)'", str(error))
    name = getattr(error, "name", None) if isinstance(error, ImportError) else None
    subject = getattr(error, "obj", None)
    name = name or (found[1] if found else getattr(subject, "__module__", None))
    while isinstance(name, str) and name:
        if name in sys.builtin_module_names or name.startswith(("importlib.", "_frozen_")):
            return os.__file__
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if file:
            return str(file)
        name = name.rpartition(".")[0]
    return ""


def lacking_name(error: object) -> str:
    """The dotted name that a module was asked for, and does not have."""
    for pattern, name in [
        (r"module '?([\w.]+)'? has no attribute '?(\w+)", "{0}.{1}"),
        (r"cannot import name '(\w+)' from '([\w.]+)'", "{1}.{0}"),
        (r"No module named '([\w.]+)'", "{0}"),
    ]:
        found = re.search(pattern, str(error))
        if found:
            return name.format(*found.groups())
    return ""


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def describe(error: BaseException) -> Report:
    causes = causes_of(error)
    root = error
    for earlier in reversed(causes[:-1]):
        if root.__cause__ is earlier:
            root = earlier
    files = [file_named_by(root)]
    for each in [root, *reversed(causes)]:
        files += [frame.filename for frame in reversed(traceback.extract_tb(each.__traceback__))]
    missing = [each.name for each in (root, *causes) if isinstance(each, ModuleNotFoundError)]
    absent = [each for each in missing if each and each.split(".")[0] not in sys.modules]
    return {
        "outcome": "error",
        "error": printable(f"{type(root).__name__}: {root}"[:2000]),
        "causes": printable(" ".join(str(each)[:20000] for each in causes)),
        "files": [each for each in files if each and "/importlib/" not in each],
        "missing": absent[0].split(".")[0] if absent and isinstance(root, ImportError) else "",
        "lacks": lacking_name(root),
        "refused": any(
            type(each).__name__ in NETWORK
            or getattr(each, "errno", None) in REFUSED
            # The user's real home may have the file that this one lacks.
            or os.environ["HOME"] + "/" in str(each)
            for each in causes
        ),
    }


def describe_output(text: str, status: int) -> Report:
    """The same from what a command printed. Its last traceback counts."""
    last = text.rpartition("Traceback (most recent call last)")[2]
    errors = re.findall(r"^(?:\[\w+\]: )?([\w.]+(?:Error|Exception)\b.*)", last, re.MULTILINE)
    error = errors[0] if errors else f"status {status}: {' '.join(text.splitlines()[-2:])}"
    missing = re.search(r"No module named '(\w+)'", error)
    files = re.findall(r'File "(/[^"]+)"', last)[::-1]
    signs = "|".join([*NETWORK, *(rf"\[Errno {each}\]" for each in REFUSED)])
    # The first cause may be in an earlier traceback.
    is_refused = re.search(rf"^(?=[\w.]+[Ee]rror: ).*({signs})", text, re.MULTILINE)
    return {
        "outcome": "error",
        "error": printable(error[:2000]),
        "causes": printable(last[-20000:]),
        "files": [each for each in files if "/importlib/" not in each],
        "missing": missing[1] if missing else "",
        "lacks": lacking_name(error),
        "may_be_repaired": bool(errors and (lacking_name(error) or not is_refused)),
    }
