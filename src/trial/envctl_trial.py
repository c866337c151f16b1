"""Imports packages, and reports as JSON what failed and who had a part in it.

    envctl_trial.py REQUEST REPORT

One child process imports them all, so the trial costs what importing them once does. After a
failure, a new child tries that one alone, and then goes on. This process imports none of them.
"""

import ctypes
import errno
import faulthandler
import fnmatch
import importlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from typing import IO, Any

import envctl_installed as installed

Task = Any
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
# How many of a package's subpackages stand for all of them.
SUBPACKAGES = 3


class Watchdog:
    """Ends the process if no module starts to load for a while. A slow import is not a hang."""

    def __init__(self, seconds: float, stack: "IO[str]") -> None:
        self.seconds, self.stack, self.last = seconds, stack, 0.0

    def find_spec(self, *_: object) -> None:
        if time.monotonic() - self.last > self.seconds / 10:
            self.last = time.monotonic()
            faulthandler.dump_traceback_later(self.seconds, exit=True, file=self.stack)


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
        "refused": any(
            type(each).__name__ in NETWORK
            or getattr(each, "errno", None) in REFUSED
            # The user's real home may have the file that this one lacks.
            or os.environ["HOME"] + "/" in str(each)
            for each in causes
        ),
    }


def start(program: str) -> None:
    """Its status says nothing, since it may not know the option. The loader's and a crash do."""
    done = subprocess.run([program, "--version"], capture_output=True, check=False)
    if done.returncode == 127 or done.returncode < 0:
        raise OSError(f"status {done.returncode}: {done.stderr.decode(errors='replace')}")


def load(task: Task) -> None:
    if "program" in task:
        start(task["program"])
    for module in task["modules"]:
        try:
            importlib.import_module(module)
        except SystemExit as stop:
            # A command's module may read the command line as it loads.
            if stop.code and "part" not in task:
                raise
    file = task.get("file")
    if not file or any(
        getattr(m, "__dict__", {}).get("__file__") == file for m in list(sys.modules.values())
    ):
        return
    site = max((each for each in sys.path if file.startswith(each + "/")), key=len, default="")
    module = re.match(r"/([\w/]+)\.(?:cpython-[\w-]+|abi3)\.so$", file[len(site) :])
    if site and module:
        importlib.import_module(module[1].replace("/", "."))
    else:
        ctypes.CDLL(file)


def work(tasks: "list[Task]", seconds: float, report: "IO[str]", stack: "IO[str]") -> None:
    """In the child: one line for each task, until one fails."""
    child = os.getpid()
    faulthandler.enable(stack)
    sys.meta_path.insert(0, Watchdog(seconds, stack))
    faulthandler.dump_traceback_later(seconds, exit=True, file=stack)
    for task in tasks:
        # The import before may have closed them.
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        signal.alarm(int(20 * seconds) + 1)
        try:
            load(task)
            result = None
        except BaseException as error:  # noqa: BLE001
            result = describe(error)
        if os.getpid() != child:
            return
        print(json.dumps(result), file=report, flush=True)
        if result:
            return


def try_in_child(tasks: "list[Task]", seconds: float) -> "tuple[int, Report]":
    """How many tasks went well, and what became of the next, if there is one."""
    with open("results", "w+") as report, open("stack", "w+") as stack:
        child = os.fork()
        if child == 0:
            try:
                nowhere = os.open(os.devnull, os.O_RDWR)
                for descriptor in range(3):
                    os.dup2(nowhere, descriptor)
                os.setpgid(0, 0)
                work(tasks, seconds, report, stack)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        report.seek(0)
        stack.seek(0)
        results = [json.loads(line) for line in report]
        last_words = stack.read()
    done = results.count(None)
    if done == len(tasks) or done < len(results):
        return done, results[-1]
    number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    hangs = last_words.startswith("Timeout") or number == signal.SIGALRM
    ending = f"signal {signal.Signals(number).name}" if number else f"status {status >> 8}"
    return done, {
        "outcome": "hang" if hangs else "crash",
        "error": f"Python ends with {ending}",
        "signal": number,
        "files": re.findall(r'File "(/[^"]+)"', last_words.split("Current thread")[-1]),
    }


def parts_of(
    subject: Any, own: installed.Distribution, modules: "list[str]", strays: "list[str]"
) -> "list[Task]":
    """What users load besides a package's top modules, which often import little."""
    inside = {each: own.submodules(each, strays) for each in modules}
    parts = {}
    for module, sizes in inside.items() if subject["may_lag"] else ():
        largest = sorted(sizes, key=lambda each: (-sizes[each], each))[:SUBPACKAGES]
        parts.update({f"{module}.{n}": {"part": "subpackage"} for n in largest if sizes[n] > 1})
    extras = {each.replace("-", "_") for each in subject["extras"]}
    for module, sizes in inside.items():
        # By a common custom, users import `PACKAGE.api`.
        if sizes.get("api") == 1:
            parts[f"{module}.api"] = {"part": "api"}
        parts.update({f"{module}.{n}": {"part": "extra"} for n in sorted(extras & set(sizes))})
    for command, module in own.commands().items():
        # Some releases ship a command without its code, which no repair could bring.
        top = module.split(".")[0]
        if top in modules or (top.isidentifier() and importlib.util.find_spec(top)):
            parts[module] = {"part": "command", "command": command}
    return [{"package": own.name, "modules": [module], **each} for module, each in parts.items()]


def tasks_for(request: Any, known: "dict[str, installed.Distribution]") -> "list[Task]":
    def modules_of(name: str) -> "list[str]":
        return known[name].modules(request["strays"]) if name in known else []

    subjects = request["packages"]
    if subjects is None:
        names = installed.not_needed_by_others(known)
        subjects = [{"name": each, "extras": [], "may_lag": False} for each in names]
    imports, parts = [], []
    for subject in subjects:
        name = subject["name"]
        program = os.path.join(os.path.dirname(sys.executable), name)
        if subject.get("is_program") and os.path.isfile(program):
            imports.append({"package": name, "modules": [], "program": program, "command": name})
        if name not in known or subject.get("is_program"):
            continue
        modules = modules_of(name)
        also = request["also"].get(name, [])
        imports += [{"package": name, "modules": [each]} for each in modules + also]
        parts += parts_of(subject, known[name], modules, request["strays"])
    files = [{**each, "modules": modules_of(each["package"])} for each in request["files"]]
    return imports + parts + files


def run(request: Any) -> "list[Report]":
    known = installed.installed()
    tasks, failures = tasks_for(request, known), []
    while tasks:
        done, failure = try_in_child(tasks, request["seconds"])
        if not failure:
            break
        task, tasks = tasks[done], tasks[done + 1 :]
        if done and failure["outcome"] != "hang":
            failure = try_in_child([task], request["seconds"])[1] or {**failure, "outcome": "order"}
        owners = [installed.owner_of(each, known) for each in dict.fromkeys(failure.pop("files"))]
        own = known.get(task["package"])
        failure["optional"] = bool(
            own and installed.normal(failure.get("missing", "")) in own.requirements(True)
        )
        failures.append({**task, **failure, "involved": list(dict.fromkeys(filter(None, owners)))})
        if "file" not in task and "part" not in task:
            tasks = [each for each in tasks if each["package"] != task["package"] or "file" in each]
    return failures


def use_own_caches(globs: "list[str]", home: str) -> None:
    """The launcher sets a project's variables, which may name directories outside the sandbox."""
    for name in list(os.environ):
        if any(fnmatch.fnmatchcase(name, each) for each in globs):
            del os.environ[name]
    os.environ.update(HOME=home, TMPDIR=home)


def is_closed(folder: str) -> bool:
    """A project's PYTHONPATH may lead out of the sandbox."""
    try:
        os.listdir(folder)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    target = sys.argv[2]
    del sys.argv[1:]
    use_own_caches(request["caches"], os.path.dirname(target))
    sys.path[:] = [e for e in sys.path if e != os.path.dirname(__file__) and not is_closed(e)]
    failures = run(request)
    with open(target, "w", encoding="utf-8") as file:
        json.dump(failures, file)


main()
