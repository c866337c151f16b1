"""What is installed for this Python, and which modules each package is imported by.

It reads the metadata itself: `importlib.metadata` is slow to import, and Python 3.7 lacks it.
"""

import csv
import fnmatch
import importlib.util
import os
import re
import sys

MODULE = re.compile(r"([A-Za-z_]\w*)(?:\.py|(?:\.[\w-]+)?\.so)$")


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_stray(name: str, strays: "list[str]") -> bool:
    return any(fnmatch.fnmatch(name, each) for each in strays)


class Distribution:
    def __init__(self, site: str, info: str) -> None:
        self.site = site
        self.info = os.path.join(site, info)
        self.name = normal(os.path.splitext(info)[0].split("-")[0])
        self._files: list[str] = []
        self._tops: set[str] | None = None

    def lines(self, file: str) -> "list[str]":
        try:
            with open(os.path.join(self.info, file), encoding="utf-8", errors="replace") as text:
                return text.read().splitlines()
        except OSError:
            return []

    def files(self) -> "list[str]":
        if not self._files:
            self._files = [row[0] for row in csv.reader(self.lines("RECORD")) if row]
        return self._files

    def tops(self) -> "set[str]":
        if self._tops is None:
            self._tops = {each.partition("/")[0].partition(".")[0] for each in self.files()}
            self._tops.update(self.lines("top_level.txt") if not self.files() else [])
        return self._tops

    def requirements(self, optional: bool) -> "set[str]":
        found = (
            re.match(r"Requires-Dist: *([\w.-]+)(.*)", each) for each in self.lines("METADATA")
        )
        return {normal(each[1]) for each in found if each and ("extra" in each[2]) == optional}

    def shown_in_readme(self, module: str) -> "list[str]":
        """The modules right below one that its own examples import, in their order."""
        pattern = rf"^(?:>>> )?(?:from|import) {re.escape(module)}\.(\w+)"
        return list(
            dict.fromkeys(re.findall(pattern, "\n".join(self.lines("METADATA")), re.MULTILINE))
        )

    def commands(self) -> "dict[str, str]":
        """The module behind each of its console scripts."""
        found, section = {}, ""
        for line in map(str.strip, self.lines("entry_points.txt")):
            if line.startswith("["):
                section = line
            elif section == "[console_scripts]" and "=" in line and not line.endswith("]"):
                name, target = line.split("=", 1)
                found[name.strip()] = target.split(":")[0].strip()
        return found

    def _top_modules(self) -> "dict[str, int]":
        """Each outermost module or regular package, with the number of its files."""
        paths = [each.split("/") for each in self.files()]
        packages = {tuple(parts[:-1]) for parts in paths if parts[-1].startswith("__init__.")}
        found: dict[str, int] = {}
        for parts in paths:
            module = MODULE.match(parts[-1])
            if not module or not all(map(str.isidentifier, parts[:-1])):
                continue
            depth = next((n for n in range(1, len(parts)) if tuple(parts[:n]) in packages), 0)
            if depth:
                name = ".".join(parts[:depth])
            elif parts[-1].endswith(".py") or not parts[-1].startswith("lib"):
                name = ".".join([*parts[:-1], module[1]]) if len(parts) == 1 else parts[0]
            else:
                continue
            found[name] = found.get(name, 0) + 1
        return found

    def modules(self, strays: "list[str]") -> "list[str]":
        """The modules that are named like the package, or else its largest."""
        sizes = {n: size for n, size in self._top_modules().items() if not n.startswith("_")}
        if not sizes:
            sizes = dict.fromkeys(filter(str.isidentifier, self.lines("top_level.txt")), 1)
        module = self.name.replace("-", "_")
        if not sizes and module.isidentifier() and importlib.util.find_spec(module):
            return [module]  # An editable package lists only its `.pth` file.
        named = [each for each in sizes if normal(each) == self.name]
        if named:
            return named
        kept = [each for each in sizes if not is_stray(each.split(".")[0], strays)]
        return sorted(kept, key=lambda each: (-sizes[each], each))[:1]

    def submodules(self, module: str, strays: "list[str]") -> "dict[str, int]":
        """The public modules and packages right below a module, with their numbers of files."""
        prefix = module.replace(".", "/") + "/"
        sizes: dict[str, int] = {}
        for file in self.files():
            if file.startswith(prefix) and file.endswith(".py") and "/tests/" not in file:
                name = file[len(prefix) : -len(".py")].split("/")[0]
                sizes[name] = sizes.get(name, 0) + 1
        return {
            name: size
            for name, size in sizes.items()
            if name.isidentifier() and not name.startswith("_") and not is_stray(name, strays)
        }


def installed() -> "dict[str, Distribution]":
    """By name. Only the first of each name can be imported."""
    found: dict[str, Distribution] = {}
    for site in filter(os.path.isdir, sys.path):
        for info in sorted(os.listdir(site)):
            if info.endswith((".dist-info", ".egg-info")):
                distribution = Distribution(site, info)
                found.setdefault(distribution.name, distribution)
    return found


def owner_of(path: str, distributions: "dict[str, Distribution]") -> str:
    """The package that a file belongs to; "python" for the standard library."""
    for each in distributions.values():
        if path.startswith(each.site + "/") and path[len(each.site) + 1 :] in each.files():
            return each.name
    library = os.path.dirname(os.__file__)
    return "python" if path.startswith(library + "/") and "-packages/" not in path else ""


def provider_of(name: str, distributions: "dict[str, Distribution]") -> str:
    """The package that has a dotted name's module. Several may share its first part."""
    parts = name.split(".")
    found = [each for each in distributions.values() if name and parts[0] in each.tops()]
    for count in (3, 2) if len(found) > 1 else ():
        start = "/".join(parts[:count])
        nearer = [each for each in found if any(file.startswith(start) for file in each.files())]
        if nearer:
            return nearer[0].name
    if found:
        return found[0].name
    library = os.path.join(os.path.dirname(os.__file__), parts[0])
    return "python" if name and (os.path.isdir(library) or os.path.isfile(f"{library}.py")) else ""


def not_needed_by_others(distributions: "dict[str, Distribution]") -> "list[str]":
    """What the user installed: those that say so, and those that nothing else needs."""
    needed = {name for each in distributions.values() for name in each.requirements(False)}
    return [
        name
        for name, each in distributions.items()
        if name not in needed or os.path.exists(os.path.join(each.info, "REQUESTED"))
    ]
