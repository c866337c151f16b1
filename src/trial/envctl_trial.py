"""Imports packages and what programs use of them, and reports as JSON what failed.

    envctl_trial.py REQUEST REPORT

One child process takes all the packages, so the trial costs what importing them once does. After a
failure, a new child tries that one alone, and then goes on. Another child, beside it, takes what
the programs use. This process imports none of them.
"""

import fnmatch
import importlib.util
import json
import os
import re
import shutil
import sys
from typing import Any

import envctl_installed as installed
from envctl_bytecode import keep_bytecode, learn_hints
from envctl_child import Child, Task, run_command
from envctl_failure import Report
from envctl_program import read_programs

Known = Any
# How many of a package's subpackages stand for all of them.
SUBPACKAGES = 3
LARGEST_COPY, MOST_COPIES = 4 << 20, 20000


def parts_of(
    subject: Any, own: installed.Distribution, modules: "list[str]", strays: "list[str]"
) -> "list[Task]":
    """What users load besides a package's top modules, which often import little."""
    inside = {each: own.submodules(each, strays) for each in modules}
    parts = {}
    for module, sizes in inside.items() if subject["may_lag"] else ():
        largest = sorted(sizes, key=lambda each: (-sizes[each], each))[:SUBPACKAGES]
        parts.update({f"{module}.{n}": {"part": "subpackage"} for n in largest if sizes[n] > 1})
    for module, sizes in inside.items():
        shown = own.shown_in_readme(module)
        parts.update(
            {f"{module}.{n}": {"part": "subpackage"} for n in shown[:SUBPACKAGES] if n in sizes}
        )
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


def blame(task: Task, failure: Report, known: Known) -> Report:
    owners = [installed.owner_of(each, known) for each in dict.fromkeys(failure["files"])]
    own = known.get(task.get("package"))
    needs = installed.normal(failure.get("missing", ""))
    return {
        **task,
        **failure,
        "files": [],
        "involved": list(dict.fromkeys(filter(None, owners))),
        "optional": bool(own and needs in own.requirements(True)),
    }


def try_packages(tasks: "list[Task]", seconds: float, known: Known) -> "list[Report]":
    failures = []
    while tasks:
        *passed, failure = Child(tasks, seconds).results()
        if not failure:
            break
        task, tasks = tasks[len(passed)], tasks[len(passed) + 1 :]
        if passed and failure["outcome"] != "hang":
            failure = Child([task], seconds).results()[0] or {**failure, "outcome": "order"}
        failures.append(blame(task, failure, known))
        if "file" not in task and "part" not in task:
            tasks = [each for each in tasks if each["package"] != task["package"] or "file" in each]
    return failures


def failed_uses(child: Child, seconds: float, known: Known) -> "list[Report]":
    results = child.results()
    failures = [blame(use, each, known) for use, each in zip(child.tasks, results) if each]
    # The last one may have ended the child.
    rest = child.tasks[len(results) :]
    rest = [each for each in rest if each["package"] != failures[-1]["package"]]
    return failures + (failed_uses(Child(rest, seconds), seconds, known) if rest else [])


def copy_project(project: str, copy: str) -> None:
    """Large files, and all that a large project has further down, are links to read through."""
    waiting, count = [""], 0
    for folder in waiting:
        os.makedirs(f"{copy}/{folder}")
        for entry in os.scandir(f"{project}/{folder}"):
            name, count = os.path.join(folder, entry.name), count + 1
            is_copied = (
                count < MOST_COPIES
                and entry.name not in (".git", ".envctl")
                and os.access(entry, os.R_OK)
            )
            if is_copied and entry.is_dir(follow_symlinks=False):
                waiting.append(name)
            elif is_copied and entry.is_file() and entry.stat().st_size < LARGEST_COPY:
                shutil.copy(entry.path, f"{copy}/{name}")
                os.chmod(f"{copy}/{name}", 0o700)
            else:
                os.symlink(entry.path, f"{copy}/{name}")


def try_command(request: Any, uses: "list[Task]", known: Known) -> "list[Report]":
    copy = os.path.abspath("project")
    copy_project(request["project"], copy)
    folder = os.path.join(copy, request["folder"])
    failure = run_command(request["command"], folder, 10 * request["seconds"])
    if not failure:
        return []
    report = blame({"package": "", "own_command": True, "certain": True}, failure, known)
    # A call that no longer fits has only the caller in its traceback.
    words = re.findall(r"\w+", failure["error"])
    named = [each["package"] for each in uses if each["names"] and each["names"][-1] in words]
    lacking = installed.provider_of(failure.get("lacks", ""), known)
    report["involved"] = list(dict.fromkeys(filter(None, [lacking, *report["involved"], *named])))
    report["error"] = report["error"].replace(f"{copy}/", "")
    return [report]


def run(request: Any) -> Any:
    known, seconds = installed.installed(), request["seconds"]
    tasks = tasks_for(request, known)
    if not request["programs"] and not request["command"]:
        return {"failures": try_packages(tasks, seconds, known)}
    program = read_programs(request["project"], request["programs"], request["public"])
    uses = program.result()
    for use in uses:
        use["package"] = installed.provider_of(".".join([use["module"], *use["names"]]), known)
    for use in uses[-1:] if request["programs"] else ():
        use["last_of"] = request["programs"][0]
    child = Child(uses, seconds)
    used = {each["package"] for each in uses}
    if request["programs"]:
        tasks = [
            each
            for each in tasks
            if "file" in each or not ("part" in each or each["package"] in used)
        ]
    failures = try_packages(tasks, seconds, known)
    failures = failed_uses(child, seconds, known) + failures
    for each in failures:
        if "module" in each and each.get("lacks", "").split(".")[0] == each["module"].split(".")[0]:
            each["vendored"] = program.vendored(each["module"].split(".")[0])
    if request["command"] and not any(each.get("certain") for each in failures):
        failures = try_command(request, uses, known) + failures
    return {
        "failures": failures,
        "read": list(program.read_at),
        "unlisted": sorted(program.unlisted),
        "unreadable": program.unreadable,
        "used": sorted(filter(None, used)),
    }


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
    if request["bytecode"]:
        keep_bytecode(request["bytecode"], request["earlier"], learn_hints(request["hints"]))
    report = run(request)
    with open(target, "w", encoding="utf-8") as file:
        json.dump(report, file)


main()
