"""Reads a program and the project's modules that it reaches, and runs none of them.

The result is what they use of other packages: for each dotted name, the first place that needs it
most.
"""

import ast
import importlib.util
import os
import pkgutil
import re
import sys
from importlib.machinery import PathFinder
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

CERTAIN, LIKELY, GUARDED = range(3)
CATCH_IMPORTS = {
    "ImportError",
    "ModuleNotFoundError",
    "AttributeError",
    "Exception",
    "BaseException",
}
# Words in a condition that asks whether something is there.
GUARDS = (
    "type_checking",
    "hasattr",
    "version",
    "available",
    "find_spec",
    "platform",
    "installed",
    "major",
)
# What the user chooses, as in `args.model_version`, says nothing of that.
SETTINGS = {"args", "opt", "opts", "cfg", "config", "FLAGS"}
MOST_FOLDERS = 5000


class Use(NamedTuple):
    module: str
    names: Tuple[str, ...]
    # What `assert MODULE.__version__ == …` asks for.
    version: str = ""


def dotted(node: Any) -> List[str]:
    """The parts of `a.b.c`; none for any other expression."""
    if isinstance(node, ast.Name):
        return [node.id]
    parts = dotted(node.value) if isinstance(node, ast.Attribute) else []
    return [*parts, node.attr] if parts else []


def text_of(node: Any) -> Optional[str]:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, str) else None


def leading_text(node: Any) -> str:
    """What a text is known to start with, however it is put together."""
    if isinstance(node, ast.JoinedStr):
        return leading_text(node.values[0]) if node.values else ""
    if isinstance(node, ast.BinOp):
        return leading_text(node.left).partition("%")[0]
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "format":
        return leading_text(getattr(node.func, "value", None)).partition("{")[0]
    return (text_of(node) or "") if node else ""


def file_of(base: str) -> str:
    return next(filter(os.path.isfile, [f"{base}/__init__.py", f"{base}.py"]), "")


class Program:
    def __init__(self, root: str) -> None:
        self.root = root
        self.folders: List[str] = []
        self.uses: Dict[Use, Tuple[int, str]] = {}
        self.assigned: Set[Tuple[str, ...]] = set()
        self.read_at: Dict[str, int] = {}
        self.aliases: Dict[str, Dict[str, Use]] = {}
        # Why a file or a module of the project was not read.
        self.unreadable: Dict[str, str] = {}
        # Folders of the project that it imports from, and that Python would not search.
        self.unlisted: Set[str] = set()
        self._tree: List[str] = []

    def add(self, file: str) -> None:
        self.folders.append(os.path.dirname(file))
        self.read(file, CERTAIN, is_main=True)

    def read(self, file: str, need: int, is_main: bool = False) -> None:
        if self.read_at.get(file, GUARDED) <= need:
            return
        self.read_at[file] = need
        try:
            with open(file, "rb") as source:
                tree = ast.parse(source.read(), file)
        except (OSError, SyntaxError, ValueError) as error:
            name = os.path.relpath(file, self.root)
            if is_main and isinstance(error, FileNotFoundError):
                self.unreadable[name] = f"`{name}` is gone; correct `programs` in envctl.toml"
            elif need == CERTAIN:
                self.unreadable[name] = f"this Python cannot read {name}: {error}"
            return
        Reader(self, file, need, is_main).visit(tree)

    def _all_folders(self) -> List[str]:
        for folder, below, _ in [] if self._tree else os.walk(self.root):
            is_environment = any(
                os.path.exists(f"{folder}/{n}") for n in ("pyvenv.cfg", "conda-meta")
            )
            is_far = folder.count("/") > self.root.count("/") + 3 or len(self._tree) > MOST_FOLDERS
            below[:] = [] if is_environment or is_far else sorted(n for n in below if n[0] != ".")
            self._tree.append(folder)
        return self._tree

    def own_folder(self, parts: List[str], is_public: bool, need: int) -> str:
        """The folder that has a module of the project's own; empty for any other module."""
        spec = PathFinder.find_spec(
            parts[0],
            [
                each
                for each in sys.path
                if "-packages" in each or each.startswith(os.path.dirname(os.__file__))
            ],
        )
        is_installed = bool(spec and spec.origin) or parts[0] in sys.builtin_module_names

        def has_it(folder: str) -> bool:
            if file_of(f"{folder}/{parts[0]}"):
                return True
            # A folder with no `__init__.py` may only hold data, as `datasets` and `wandb` do.
            bases = [os.path.join(folder, *parts[: n + 1]) for n in range(len(parts))]
            if is_installed or not os.path.isdir(bases[0]):
                return False
            has_code = not is_public and any(n.endswith(".py") for n in os.listdir(bases[0]))
            return (
                has_code
                or any(map(file_of, bases))
                or (len(bases) > 1 and not is_public and os.path.isdir(bases[1]))
            )

        inside = [
            each for each in sys.path if each.startswith(self.root) and "/.envctl/" not in each
        ]
        found = next(filter(has_it, self.folders + inside), "")
        if found or is_installed:
            return found
        found = next(filter(has_it, [self.root, f"{self.root}/src"]), "")
        # An editable package is found through a hook of its backend.
        if found and need == CERTAIN and not importlib.util.find_spec(parts[0]):
            self.unlisted.add(os.path.relpath(found, self.root))
        if found or is_public or self.vendored(parts[0]):
            return found
        # The program may extend `sys.path` in ways that cannot be read.
        return next(filter(has_it, self._all_folders()), "")

    def vendored(self, module: str) -> str:
        """The folder of a source of a package that the project carries, and may have changed."""
        for folder in self._all_folders()[1:]:
            # One that lies deep in another part of the project is that part's.
            owner = os.path.dirname(os.path.dirname(folder))
            if not any(f"{each}/".startswith(f"{owner}/") for each in self.folders):
                continue
            is_source = any(os.path.isfile(f"{folder}/{n}") for n in ("setup.py", "pyproject.toml"))
            if is_source and (file_of(f"{folder}/{module}") or file_of(f"{folder}/src/{module}")):
                return os.path.relpath(folder, self.root)
        return ""

    def read_module(self, folder: str, parts: List[str], need: int) -> str:
        file = ""
        for count in range(1, len(parts) + 1):
            file = file_of(os.path.join(folder, *parts[:count]))
            if file:
                self.read(file, need)
        return file

    def lacks(self, folder: str, parts: List[str]) -> bool:
        """Whether a module of the project is nowhere, as when a build or a submodule brings it."""

        def has_it(folder: str) -> bool:
            base = os.path.join(folder, *parts)
            return os.path.isdir(base) or bool(
                PathFinder.find_spec(parts[-1], [os.path.dirname(base)])
            )

        if not parts or has_it(folder):
            return False
        # An editable package's hook, or a module above it, may bring it in another way.
        for count in range(1, len(parts)):
            file = file_of(os.path.join(folder, *parts[:count]))
            with open(file or os.devnull, "rb") as source:
                if re.search(rb"sys\.modules|__path__|meta_path", source.read()):
                    return False
        return not importlib.util.find_spec(parts[0]) and not any(map(has_it, self._all_folders()))

    def note(self, use: Use, need: int, place: str) -> None:
        if need < self.uses.get(use, (GUARDED, ""))[0]:
            self.uses[use] = (need, place)

    def result(self) -> List[Dict[str, Any]]:
        def is_own_doing(use: Use) -> bool:
            path = (*use.module.split("."), *use.names)
            return any(path[:count] in self.assigned for count in range(2, len(path) + 1))

        ordered = sorted(self.uses.items(), key=lambda each: each[1][0])
        return [
            {**use._asdict(), "certain": need == CERTAIN, "place": place}
            for use, (need, place) in ordered
            if not is_own_doing(use)
        ]


class Reader(ast.NodeVisitor):
    """One file. Functions are read after the module's body, when its names are known."""

    public: Set[str] = set()  # noqa: RUF012

    def __init__(self, program: Program, file: str, need: int, is_main: bool) -> None:
        self.program, self.file, self.need, self.is_main = program, file, need, is_main
        self.aliases = program.aliases.setdefault(file, {})
        self.paths = {"__file__": file}
        self.functions: List[Tuple[Any, int]] = []
        self.skips_annotations = False

    def place_of(self, node: Any) -> str:
        return f"{os.path.relpath(self.file, self.program.root)}:{node.lineno}"

    def note(self, use: Use, node: Any) -> None:
        self.program.note(use, self.need, self.place_of(node))

    def read_module(self, folder: str, parts: List[str], node: Any) -> str:
        # A relative import is judged by its whole name.
        top, whole = folder, parts
        while getattr(node, "level", 0) and os.path.isfile(f"{top}/__init__.py"):
            top, whole = os.path.dirname(top), [os.path.basename(top), *whole]
        if self.need == CERTAIN and self.program.lacks(top, whole):
            name = ".".join(whole)
            text = f"{self.place_of(node)} imports `{name}`, which the project lacks"
            self.program.unreadable.setdefault(name, text)
        return self.program.read_module(folder, parts, self.need)

    def visit_all(self, nodes: Any, need: int) -> None:
        outer, self.need = self.need, max(self.need, need)
        for node in nodes:
            self.visit(node)
        self.need = outer

    def visit_functions(self) -> None:
        functions, outer, need_outside = self.functions, self.aliases, self.need
        for function, self.need in functions:
            bound = {
                each.arg if isinstance(each, ast.arg) else each.id
                for each in ast.walk(function)
                if isinstance(each, ast.arg)
                or (isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
            }
            self.aliases = {name: use for name, use in outer.items() if name not in bound}
            self.functions = []
            self.visit_all(
                function.body if isinstance(function.body, list) else [function.body], LIKELY
            )
            self.visit_functions()
        self.aliases, self.need = outer, need_outside

    def visit_Module(self, node: Any) -> None:
        self.generic_visit(node)
        self.visit_functions()

    def visit_FunctionDef(self, node: Any) -> None:
        returns = getattr(node, "returns", None)
        self.visit_all([*getattr(node, "decorator_list", []), node.args], CERTAIN)
        self.visit_all([returns] if returns and not self.skips_annotations else [], CERTAIN)
        self.aliases.pop(getattr(node, "name", ""), None)
        self.functions.append((node, max(self.need, LIKELY)))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_arg(self, node: Any) -> None:
        if not self.skips_annotations:
            self.generic_visit(node)

    def visit_AnnAssign(self, node: Any) -> None:
        self.visit_all(filter(None, [node.value, node.target]), CERTAIN)

    def visit_Try(self, node: Any) -> None:
        def guards(handler: Any) -> bool:
            kinds = getattr(handler.type, "elts", [handler.type])
            catches = not handler.type or any(CATCH_IMPORTS & set(dotted(each)) for each in kinds)
            return catches and not isinstance(handler.body[-1], ast.Raise)

        need = GUARDED if any(map(guards, node.handlers)) else CERTAIN
        self.visit_all(node.body + node.orelse, need)
        self.visit_all(node.handlers, GUARDED)
        self.visit_all(node.finalbody, CERTAIN)

    def visit_With(self, node: Any) -> None:
        calls = [dotted(getattr(each.context_expr, "func", None)) for each in node.items]
        self.visit_all(node.items, CERTAIN)
        self.visit_all(node.body, GUARDED if any("suppress" in each for each in calls) else CERTAIN)

    def visit_If(self, node: Any) -> None:
        names = [dotted(each) for each in ast.walk(node.test)]
        words = " ".join(
            ".".join(each) for each in names if each and each[0] not in SETTINGS
        ).lower()
        if "__name__" in words.split() and isinstance(node, ast.If):
            is_denied = isinstance(getattr(node.test, "ops", [None])[0], ast.NotEq)
            runs, rest = (
                (node.body, node.orelse) if self.is_main != is_denied else (node.orelse, node.body)
            )
            self.visit_all(runs, CERTAIN)
            return self.visit_all(rest, GUARDED)
        is_guard = any(each in words.replace("cuda.is_available", "") for each in GUARDS)
        self.visit_all([node.test], GUARDED if "hasattr" in words else CERTAIN)
        for branch in (node.body, node.orelse):
            self.visit_all(
                branch if isinstance(branch, list) else [branch], GUARDED if is_guard else LIKELY
            )
        return None

    visit_IfExp = visit_If

    def bind(self, name: str, use: Optional[Use]) -> None:
        if use and self.need != GUARDED:
            self.aliases[name] = use
        else:
            self.aliases.pop(name, None)

    def visit_Import(self, node: Any) -> None:
        for each in node.names:
            parts = each.name.split(".")
            folder = self.program.own_folder(parts, parts[0] in self.public, self.need)
            if folder:
                self.read_module(folder, parts, node)
            else:
                self.note(Use(each.name, ()), node)
            use = Use(each.name if each.asname else parts[0], ())
            self.bind(each.asname or parts[0], None if folder else use)

    def visit_ImportFrom(self, node: Any) -> None:
        parts = node.module.split(".") if node.module else []
        if parts == ["__future__"]:
            self.skips_annotations |= any(each.name == "annotations" for each in node.names)
            return
        for each in node.names:
            name = each.asname or each.name
            if node.level:
                folder = os.path.normpath(os.path.join(self.file, *[".."] * node.level))
            else:
                folder = self.program.own_folder(
                    [*parts, each.name], parts[0] in self.public, self.need
                )
            if not folder:
                use = Use(node.module, () if name == "*" else (each.name,))
                self.note(use, node)
                self.bind(name, use)
                continue
            file = self.read_module(folder, parts, node) if parts else file_of(folder)
            self.program.read_module(folder, [*parts, each.name], self.need)
            # `from utils import *` brings that module's imports too.
            theirs = self.program.aliases.get(file, {})
            self.aliases.update(theirs if name == "*" else {})
            self.bind(name, theirs.get(each.name))

    def use_of(self, node: Any) -> Optional[Use]:
        parts = dotted(node)
        root = self.aliases.get(parts[0]) if parts else None
        return Use(root.module, (*root.names, *parts[1:])) if root else None

    def visit_Attribute(self, node: Any) -> None:
        use = self.use_of(node)
        if not use:
            self.generic_visit(node)
        elif isinstance(node.ctx, ast.Load):
            self.note(use, node)
        else:
            self.program.assigned.add((*use.module.split("."), *use.names))

    def visit_Name(self, node: Any) -> None:
        if isinstance(node.ctx, ast.Store):
            self.aliases.pop(node.id, None)

    def visit_Assign(self, node: Any) -> None:
        self.visit_all([node.value, *node.targets], CERTAIN)
        path = self.path_of(node.value)
        if path is not None and isinstance(node.targets[0], ast.Name):
            self.paths[node.targets[0].id] = path

    def visit_Assert(self, node: Any) -> None:
        test = node.test
        use = self.use_of(test.left) if isinstance(test, ast.Compare) else None
        version = use and isinstance(test.ops[0], ast.Eq) and text_of(test.comparators[0])
        if use and version and use.names == ("__version__",):
            self.note(use._replace(version=version), node)
        self.generic_visit(node)

    def visit_Call(self, node: Any) -> None:
        called = dotted(node.func)
        path = self.path_of(node.args[-1]) if node.args else None
        use = self.use_of(node.func)
        name = (text_of(node.args[0]) or "").replace("-", "_") if node.args else ""
        if use and use.names[-1:] in (("version",), ("get_distribution",)) and name in self.public:
            self.note(Use(name, ()), node)
        if called[-2:] in (["path", "insert"], ["path", "append"]) and path is not None:
            self.program.folders.append(os.path.normpath(os.path.join(self.program.root, path)))
        if called[-1:] in (["import_module"], ["__import__"]) and node.args:
            self.import_by_name(*node.args, *(each.value for each in node.keywords))
        self.generic_visit(node)

    def import_by_name(self, name: Any, anchor: Any = None, *_: Any) -> None:
        """A registry loads the modules of one package, with a name such as f"models.{name}"."""
        start = leading_text(name)
        if start.startswith("."):
            start = (text_of(anchor) or "") + start if anchor else ""
        *package, prefix = start.split(".")
        if package[:1] == [""]:
            is_here = dotted(anchor) in (["__name__"], ["__package__"])
            folder, package = os.path.dirname(self.file) if is_here else "", package[1:]
        else:
            is_public = bool(package) and package[0] in self.public
            folder = self.program.own_folder(package, is_public, LIKELY) if package else ""
        for module in pkgutil.iter_modules([os.path.join(folder, *package)] if folder else []):
            if module.name == prefix or (module.name.startswith(prefix) and not text_of(name)):
                self.program.read_module(folder, [*package, module.name], max(self.need, LIKELY))

    def path_of(self, node: Any) -> Optional[str]:
        """The path that an expression gives, if it is made in one of the usual ways."""
        if isinstance(node, ast.Name):
            return self.paths.get(node.id)
        if isinstance(node, ast.Attribute) and node.attr == "parent":
            path = self.path_of(node.value)
            return path and os.path.dirname(path)
        operands: Any
        if isinstance(node, ast.BinOp):
            name, operands = "join", [node.left, node.right]
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            operands = node.args or [getattr(node.func, "value", None)]
        else:
            return text_of(node) if node else None
        paths = [each for each in map(self.path_of, operands) if each is not None]
        if len(paths) < len(operands):
            return None
        if name == "dirname":
            return os.path.dirname(paths[0])
        return (
            "/".join(paths)
            if name in ("join", "abspath", "realpath", "resolve", "str", "Path")
            else None
        )


def read_programs(root: str, files: List[str], public: List[str]) -> Program:
    """`public` are the modules that well-known packages provide."""
    Reader.public = set(public)
    program = Program(root)
    for file in files:
        program.add(file)
    return program
