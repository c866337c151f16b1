"""Start hints: what a command loaded before, in one file.

On a network file system each module costs a lookup of its source, and a lookup, an open and a read
of its bytecode, one after another. A hint has the bytecode and the directories' listings, and a
plan by which another process makes the lookups, and reads the libraries, ahead of Python. Python
still finds each source itself, and a part of a hint counts only while its file is as it was.

    envctl-hint 1 PLAN_SIZE INDEX_SIZE INDEX_CHECKSUM, and a line break
    the plan      see runtime/launcher/read_ahead.cpp
    the index     marshalled: the modules and the listings, by path
    the contents  bytecode, and the sources that a scanner reads, in the order of use

A hint is named for its command. Those of the trial are named `import-PACKAGE`, and serve a command
that has none yet. This imports only what is built into Python.
"""

# ruff: noqa: SIM105, since contextlib is not loaded yet
from __future__ import annotations

import _imp
import atexit
import marshal
import os
import sys
import time

# A program's tests may mock the usual names of these, which importing does not use.
from _io import BytesIO, TextIOWrapper, open
from posix import access, fstat, pread, scandir, stat

from _envctl import BASE_SITES, MADE, ROOT, STAMPS, Overlay, stamp_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = b"envctl-hint 1"
# Modules and listings that the hints must lack before one is written.
WORTH_SAVING = 30
MOST_HINTS = 12
WINDOW = 1 << 20
# The kernel maps this many pages at a fault. One reader takes this many such chunks.
PAGE, CHUNK_PAGES, CHUNKS_A_READER = os.sysconf("SC_PAGESIZE"), 16, 32
RANK_VARIABLES = ("RANK", "SLURM_PROCID", "PMI_RANK", "PMIX_RANK")
PACKED_AT = 946684800
BASE_FOLDERS = tuple(
    f"{each}/" for each in (os.path.dirname(os.__file__), *os.fsdecode(BASE_SITES).splitlines())
)

machinery: Any = sys.modules["_frozen_importlib_external"]


def checksum(data: bytes) -> str:
    return _imp.source_hash(0, data).hex()


def key_of(path: str) -> str:
    """Empty for the user's own files, which no hint may hold."""
    if path.startswith(f"{ROOT}/"):
        return path[len(ROOT) + 1 :]
    return path if f"{path}/".startswith(BASE_FOLDERS) else ""


def name_for(command: list[str]) -> str:
    """By the script, the module or the code; the numbers in code that starts workers vary."""
    words = [now for last, now in zip(command, command[1:]) if last not in ("-W", "-X")]
    first = next((each for each in words if not each.startswith("-")), "")
    return checksum(os.fsencode(os.path.basename(first)).translate(None, b"0123456789"))


def start_reading_ahead(hint: str) -> None:
    """The helper leaves its workers behind at once, so the program has no child of ours."""
    try:
        words = ["envctl-read-ahead", ROOT, hint]
        os.waitpid(os.posix_spawn(f"{ROOT}/envctl/run", words, os.environ), 0)
    except OSError:
        pass


class Hint:
    """It keeps no file open, since programs close and count their descriptors."""

    def __init__(self, path: str, must_be_mine: bool, reads_ahead: bool) -> None:
        self.path = path
        self.window = (0, b"")
        with open(path, "rb") as file:
            *format_, plan_size, index_size, check = file.readline(100).split()
            facts = fstat(file.fileno())
            if b" ".join(format_) != FORMAT or (must_be_mine and facts.st_uid != os.geteuid()):
                raise ValueError(path)
            device = f"/sys/dev/block/{os.major(facts.st_dev)}:{os.minor(facts.st_dev)}"
            if reads_ahead and (must_be_mine or not access(device, os.F_OK)):
                start_reading_ahead(path)
            file.seek(int(plan_size), os.SEEK_CUR)
            index = file.read(min(int(index_size), 64 << 20))
            self.start = file.tell()
        if checksum(index) != check.decode():
            raise ValueError(path)
        self.modules, self.listings = marshal.loads(index)

    def content(self, key: str) -> bytes:
        """Empty if it is damaged, or the file has been replaced."""
        _, _, offset, size, check = self.modules[key]
        start, data = self.window
        if not start <= offset <= start + len(data) - size:
            try:
                with open(self.path, "rb", 0) as file:
                    data = pread(file.fileno(), max(size, WINDOW), self.start + offset)
            except OSError:
                return b""
            start = offset
            self.window = (start, data)
        data = data[offset - start : offset - start + size]
        return data if checksum(data) == check else b""


def touched_chunks() -> dict[str, set[int]]:
    """By file, the offsets of what this process has used of it, in about the order of loading."""
    files: dict[str, set[int]] = {}
    with open("/proc/self/maps", "rb") as maps, open("/proc/self/pagemap", "rb", 0) as pages:
        for line in reversed(maps.read().splitlines()):
            span, _, offset, _, _, *path = line.split(None, 5)
            key = key_of(os.fsdecode(path[0])) if path else ""
            if not key:
                continue
            first, last = (int(each, 16) // PAGE for each in span.split(b"-"))
            # The top byte of each page's word says whether it is present.
            present = pread(pages.fileno(), 8 * (last - first), 8 * first)[7::8]
            skipped = int(offset, 16) // PAGE
            files.setdefault(key, set()).update(
                (skipped + at) * PAGE
                for at in range(-(skipped % CHUNK_PAGES), len(present), CHUNK_PAGES)
                if max(present[max(at, 0) : at + CHUNK_PAGES]) & 0x80
            )
    return files


def vain_searches(libraries: list[str]) -> list[str]:
    """The dynamic loader looks beside a package's library first for what that needs."""
    paths, folder = [], ""
    for each in libraries:
        if "-packages/" in each:
            folder = os.path.dirname(each)
        elif folder and os.path.dirname(each) == "lib":
            paths.append(f"{folder}/{os.path.basename(each)}")
    return paths


def format_plan(sources: list[str], files: dict[str, set[int]]) -> bytes:
    items = [f"{each}\0\0" for each in sources]
    for key, chunks in files.items():
        offsets = sorted(chunks)
        for at in range(0, len(offsets), CHUNKS_A_READER):
            ranges = (f"{each} {CHUNK_PAGES * PAGE}" for each in offsets[at : at + CHUNKS_A_READER])
            items.append(f"{key}\0{' '.join(ranges)}\0")
    return os.fsencode("".join(items))


def make_folder(folder: str) -> None:
    """Of a generation that has been removed meanwhile, nothing comes back."""
    if not os.path.isdir(folder):
        if not folder.startswith(f"{ROOT}/"):
            make_folder(os.path.dirname(folder))
        os.mkdir(folder, 0o755)


def write_hint(path: str, plan: bytes, modules: dict[str, Any], listings: dict[str, Any]) -> None:
    rows, offset = {}, 0
    for key, (source, stamp, data) in modules.items():
        rows[key] = (source, stamp, offset, len(data), checksum(data))
        offset += len(data)
    index = marshal.dumps((rows, listings))
    head = b"%s %d %d %s\n" % (FORMAT, len(plan), len(index), checksum(index).encode())
    folder = os.path.dirname(path)
    make_folder(folder)
    draft = f"{folder}/.{os.urandom(8).hex()}"
    try:
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb", WINDOW
        ) as file:
            file.writelines([head, plan, index, *(each[2] for each in modules.values())])
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    learned = [each for each in scandir(folder) if not each.name.startswith("import-")]
    for each in sorted(learned, key=lambda each: -each.stat().st_mtime)[MOST_HINTS:]:
        os.unlink(each.path)


def private_stem() -> str:
    """For the hints of an environment that this user cannot write. They lie in the default store,
    which the sandbox protects."""
    cache = os.environ.get("XDG_CACHE_HOME", "")
    cache = cache if cache.startswith("/") else os.path.expanduser("~/.cache")
    store = "v1" if os.uname().machine == "x86_64" else "v1-aarch64"
    return f"{cache}/envctl/{store}/caches/hints/{checksum(os.fsencode(f'{ROOT} {MADE}'))}-"


def version_of(file: str) -> int:
    try:
        return stat(file).st_mtime_ns
    except OSError:
        return 0


class Start:
    """Serves this process from hints, and notes what they lack."""

    def __init__(self) -> None:
        folder = f"{ROOT}/envctl/hints"
        is_there = os.path.isdir(folder)
        self.unused = {each: f"{folder}/{each}" for each in os.listdir(folder)} if is_there else {}
        name = name_for(getattr(sys, "orig_argv", ["", *getattr(sys, "argv", [])]))
        self.file = f"{folder}/{name}"
        self.hints: dict[str, Hint] = {}
        self.listings: dict[str, Any] = {}
        # What was loaded, in order: each with its bytes, or with None if a hint has them.
        self.used: dict[str, Any] = {}
        self.saved_files: set[str] = set()
        self.loaded_anyway: set[str] = set()
        self.lacking, self.save_at = 0, 8 * WORTH_SAVING
        # One rank of a job writes, and none of its children.
        is_first = all(os.environ.get(each, "0") == "0" for each in RANK_VARIABLES)
        self.writer = os.getpid() if is_first else 0
        if not access(folder if is_there else f"{ROOT}/envctl", os.W_OK):
            self.file = private_stem() + name
            # An image is mounted at another path in each job.
            self.writer *= MADE != PACKED_AT and self.file.startswith("/")
            if self.take(self.file, must_be_mine=True):
                self.unused.clear()
        self.version = version_of(self.file)
        if name in self.unused and self.take(self.unused[name]):
            self.unused.clear()
        for each in list(sys.modules):
            self.expect(each)

    def expect(self, module: str) -> None:
        name = f"import-{module.partition('.')[0]}"
        if name in self.unused:
            self.take(self.unused.pop(name))

    def take(self, path: str, must_be_mine: bool = False, reads_ahead: bool = True) -> bool:
        try:
            hint = Hint(path, must_be_mine, reads_ahead)
        except Exception:  # noqa: BLE001, since no fault of a hint is the program's
            return False
        self.hints.update(dict.fromkeys(hint.modules, hint))
        self.listings.update(hint.listings)
        return True

    def content(self, module: str, source: str, cached: str) -> bytes:
        self.expect(module)
        key = key_of(cached)
        hint = self.hints.get(key)
        if hint and hint.modules[key][1] != STAMPS[source]:
            _imp.check_hash_based_pycs = "default"
            return b""
        data = hint.content(key) if hint else b""
        if data:
            self.used.setdefault(key, None)
        return data

    def note(self, source: str, cached: str, data: bytes) -> None:
        key = key_of(cached)
        if not self.writer or not key or source not in STAMPS:
            return
        self.used[key] = (key_of(source), STAMPS[source], bytes(data))
        self.lacking += 1
        # A job that runs until it is killed never comes to its exit.
        if self.lacking >= self.save_at:
            self.save_at *= 2
            self.finish()

    def listing(self, folder: str) -> list[str]:
        """The names in a folder; those of folders end in a slash."""
        facts, key = stat(folder), key_of(folder)
        stamp = (facts.st_mtime_ns, facts.st_ctime_ns)
        # Nothing changes in an image, and all has one time.
        is_packed = key in self.listings and facts.st_mtime == PACKED_AT
        if not is_packed and self.listings.get(key, [None])[0] != stamp:
            with scandir(folder) as entries:
                names = [each.name + "/" * each.is_dir() for each in entries]
            # Lustre's clock may not show another change in the same second.
            self.listings[key] = (stamp if time.time() - facts.st_mtime > 1.5 else None, names)
            self.lacking += 1
        return list(self.listings[key][1])

    def save(self, path: str, keys: list[str]) -> None:
        modules = {}
        for key in keys:
            hint = self.hints.get(key)
            row = self.used.get(key) or (hint and (*hint.modules[key][:2], hint.content(key)))
            if row and row[2]:
                modules[key] = row
        files = {k: v for k, v in touched_chunks().items() if k not in self.saved_files}
        sources = [*self.listings, *(each[0] for each in modules.values())]
        sources[50:50] = vain_searches(list(files))
        # Some packages read their own sources as they load.
        for file in list(getattr(sys.modules.get("linecache"), "cache", ())):
            if file in STAMPS and key_of(file):
                files[key_of(file)] = set(range(0, STAMPS[file][0], CHUNK_PAGES * PAGE))
        write_hint(path, format_plan(sources, files), modules, self.listings)

    def finish(self) -> None:
        """What an earlier run of the command used stays, since its arguments may differ."""
        if self.lacking < WORTH_SAVING or self.writer != os.getpid():
            return
        try:
            # A worker of the same job may have been quicker.
            if version_of(self.file) != self.version:
                raise FileExistsError(self.file)
            self.save(self.file, list({**self.used, **self.hints}))
            self.version = version_of(self.file)
            self.take(self.file, reads_ahead=False)
        except Exception:  # noqa: BLE001
            self.writer = 0
        self.lacking, self.used = 0, dict.fromkeys(self.used)

    def save_part(self, path: str) -> None:
        """For the trial: what has been loaded since the last part."""
        is_much = len(self.used.keys() - self.loaded_anyway) >= WORTH_SAVING
        if is_much and not os.path.exists(path):
            self.save(path, list(self.used))
            self.used.clear()
            self.saved_files.update(touched_chunks())


class Entry:
    """What a scanner needs of `os.DirEntry`."""

    def __init__(self, folder: str, name: str) -> None:
        self.name = name.rstrip("/")
        self.path = os.path.join(folder, self.name)
        self.is_dir = lambda: name.endswith("/")
        self.is_file = lambda: os.path.isfile(self.path)

    def __fspath__(self) -> str:
        return self.path


class Entries(list):  # type: ignore[type-arg]
    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def serve_scanner(module: Any) -> None:
    """Gives one module an `open` and an `os` that take sources and listings from the hints."""

    def is_served(path: object) -> bool:
        return isinstance(path, str) and bool(key_of(path))

    def open_source(path: Any, *mode: Any, **options: Any) -> Any:
        is_plain = mode in ((), ("r",)) and options.keys() <= {"encoding"}
        if not is_plain or not is_served(path) or not path.endswith(".py"):
            return sys.modules["builtins"].open(path, *mode, **options)  # noqa: SIM115
        STAMPS[path] = stamp_of(path, stat(path))
        data = START.content("", path, path)
        if not data:
            with open(path, "rb") as file:
                data = file.read()
            if data:
                START.note(path, path, data)
        return TextIOWrapper(BytesIO(data), **options)

    def listdir(path: Any = ".") -> Any:
        return [e.rstrip("/") for e in START.listing(path)] if is_served(path) else os.listdir(path)

    def scandir(path: Any = ".") -> Any:
        if not is_served(path):
            return os.scandir(path)
        return Entries(Entry(path, each) for each in START.listing(path))

    if "START" in globals() and vars(module).get("os") is os and "open" not in vars(module):
        module.open, module.os = open_source, Overlay(os, listdir=listdir, scandir=scandir)


def install(start: Start) -> None:
    loader, finder = machinery.SourceFileLoader, machinery.FileFinder
    read, write, fill = loader.get_data, loader.set_data, finder._fill_cache

    def get_data(self: Any, path: str) -> Any:
        if not str(path).endswith(".pyc") or getattr(self, "path", "") not in STAMPS:
            return read(self, path)
        data = start.content(str(self.name), self.path, str(path))
        if not data:
            data = read(self, path)
            start.note(self.path, str(path), data)
        return data

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        write(self, path, data, **options)
        if str(path).endswith(".pyc"):
            start.note(getattr(self, "path", ""), str(path), data)

    def fill_cache(self: Any) -> None:
        try:
            if key_of(self.path):
                self._path_cache = {each.rstrip("/") for each in start.listing(self.path)}
                return
        except OSError:
            pass
        fill(self)

    loader.get_data, loader.set_data, finder._fill_cache = get_data, set_data, fill_cache
    atexit.register(start.finish)


try:
    START = Start()
    install(START)
except OSError:
    pass
