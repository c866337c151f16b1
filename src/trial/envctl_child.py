"""Carries out tasks in child processes, which may hang or crash."""

import contextlib
import ctypes
import faulthandler
import importlib
import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import types
from typing import IO, Any

from envctl_bytecode import save_hint
from envctl_failure import Report, describe, describe_output

Task = Any


class Watchdog:
    """Ends the process if no module starts to load for a while. A slow import is not a hang."""

    def __init__(self, seconds: float, stack: "IO[str]") -> None:
        self.seconds, self.stack, self.last = seconds, stack, 0.0

    def find_spec(self, *_: object) -> None:
        if time.monotonic() - self.last > self.seconds / 10:
            self.last = time.monotonic()
            faulthandler.dump_traceback_later(self.seconds, exit=True, file=self.stack)


# By module. One that logs the error of its own import and goes on then lacks names.
logged_errors: "dict[str, BaseException]" = {}


def record_and_remember(*words: Any, **options: Any) -> logging.LogRecord:
    record = logging.LogRecord(*words, **options)
    _, error, frames = record.exc_info or (None, None, None)
    if error and frames and frames.tb_frame.f_code.co_name == "<module>":
        logged_errors[frames.tb_frame.f_globals["__name__"]] = error
    return record


def start(program: str) -> None:
    """Its status says nothing, since it may not know the option. The loader's and a crash do."""
    done = subprocess.run([program, "--version"], capture_output=True, check=False)
    if done.returncode == 127 or done.returncode < 0:
        raise OSError(f"status {done.returncode}: {done.stderr.decode(errors='replace')}")


def look_up(use: Task) -> None:
    """Follows a name through modules, which also wakes those that load their parts late."""
    found: Any = importlib.import_module(use["module"])
    for name in use["names"]:
        if not isinstance(found, types.ModuleType):
            return
        try:
            found = getattr(found, name)
        except AttributeError as error:
            whole = f"{found.__name__}.{name}"
            try:
                found = importlib.import_module(whole)
            except ModuleNotFoundError as absent:
                if absent.name != whole:
                    raise
                raise AttributeError(
                    str(error)
                    if " has no attribute " in str(error)
                    else f"module '{found.__name__}' has no attribute '{name}'"
                ) from logged_errors.get(found.__name__)
    if use["version"] not in ("", found if use["version"] else ""):
        raise AssertionError(f"its version is {found}")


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
    """In the child: one line for each task, until a package's fails."""
    child = os.getpid()
    faulthandler.enable(stack)
    sys.meta_path.insert(0, Watchdog(seconds, stack))
    faulthandler.dump_traceback_later(seconds, exit=True, file=stack)
    logging.setLogRecordFactory(record_and_remember)
    broken: dict[str, Report] = {}
    for task in tasks:
        # The import before may have closed them.
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        signal.alarm(int(20 * seconds) + 1)
        # A second import of a broken package fails in a way of its own.
        top = task.get("module", "").split(".")[0]
        result = broken.get(top)
        try:
            if not result:
                look_up(task) if top else load(task)
        except BaseException as error:  # noqa: BLE001
            result = describe(error)
            if top not in sys.modules:
                broken[top] = result
        if os.getpid() != child:
            return
        if "last_of" in task:
            save_hint(program=task["last_of"])
        elif not result and task.get("modules") and "part" not in task:
            save_hint(task["modules"][0].partition(".")[0])
        print(json.dumps(result), file=report, flush=True)
        if result and not top:
            return


class Child:
    """Starts at once."""

    def __init__(self, tasks: "list[Task]", seconds: float) -> None:
        self.tasks = tasks
        self.report, self.stack = (tempfile.TemporaryFile("w+") for _ in range(2))  # noqa: SIM115
        self.pid = os.fork()
        if self.pid == 0:
            try:
                nowhere = os.open(os.devnull, os.O_RDWR)
                for descriptor in range(3):
                    os.dup2(nowhere, descriptor)
                os.setpgid(0, 0)
                work(tasks, seconds, self.report, self.stack)
            finally:
                os._exit(0)

    def results(self) -> "list[Report]":
        """One for each task that it came to; None for those that went well."""
        status = os.waitpid(self.pid, 0)[1]
        self.report.seek(0)
        self.stack.seek(0)
        results = [json.loads(line) for line in self.report]
        done = len(results)
        if done == len(self.tasks) or (
            results and results[-1] and "module" not in self.tasks[done - 1]
        ):
            return results
        last_words = self.stack.read()
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
        hangs = last_words.startswith("Timeout") or number == signal.SIGALRM
        ending = f"signal {signal.Signals(number).name}" if number else f"status {status >> 8}"
        last = {
            "outcome": "hang" if hangs else "crash",
            "error": f"Python ends with {ending}",
            "signal": number,
            "files": re.findall(r'File "(/[^"]+)"', last_words.split("Current thread")[-1]),
        }
        return [*results, last]


def run_command(command: str, folder: str, seconds: float) -> Report:
    """The user's own. None if it exits with 0."""
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = shell.wait(seconds)
        except subprocess.TimeoutExpired:
            return {
                "outcome": "error",
                "error": f"it has not ended after {seconds} seconds",
                "files": [],
            }
        finally:
            with contextlib.suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(max(output.seek(0, os.SEEK_END) - (1 << 20), 0))
        return describe_output(output.read().decode(errors="replace"), status) if status else None
