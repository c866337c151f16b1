"""Changes what a build script sees of setuptools and torch. backend.py installs these."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import threading
import traceback
import types
from typing import Any, Callable

from envctl_compile import announce


class AfterImport:
    """Calls a function with a module as soon as that has been imported."""

    def __init__(self, name: str, change: Callable[[Any], None]) -> None:
        self.name, self.change = name, change
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            self.change(module)

        spec.loader.exec_module = exec_module
        return spec


class TargetGpu(types.SimpleNamespace):
    """The few device properties that are known without the device."""


def show_target_gpu(cuda: Any) -> None:
    """Many scripts compile kernels only `if torch.cuda.is_available()`, and for the GPU that they
    see. They get the target's. torch itself must go on knowing that there is none."""
    targets = os.environ["ENVCTL_JOB_GPUS"].split(";")
    gpus = [tuple(int(part) for part in each.split(".")) for each in targets]

    def capability(device: Any = None) -> tuple[int, ...]:
        return gpus[device if isinstance(device, int) else 0]

    def properties(device: Any = None) -> Any:
        major, minor = capability(device)
        return TargetGpu(name="the target's GPU", major=major, minor=minor)

    def overrule(name: str, answer: Callable[..., Any]) -> None:
        truth = getattr(cuda, name, answer)

        def function(*arguments: Any, **options: Any) -> Any:
            caller = os.path.abspath(sys._getframe(1).f_globals.get("__file__", "setup.py"))
            is_script = caller.startswith(os.environ["ENVCTL_JOB_SOURCE"] + "/")
            return (answer if is_script else truth)(*arguments, **options)

        setattr(cuda, name, function)

    overrule("is_available", lambda: True)
    overrule("device_count", lambda: len(gpus))
    overrule("current_device", lambda: 0)
    overrule("get_device_capability", capability)
    overrule("get_device_properties", properties)
    overrule("get_device_name", lambda device=None: properties(device).name)
    overrule("is_bf16_supported", lambda *_, **__: min(gpus) >= (8, 0))


def needed_real_gpu(error: Exception) -> bool:
    """Whether a script that was shown the target's GPU failed because it went on to use it."""
    frames = traceback.extract_tb(error.__traceback__)
    return "ENVCTL_JOB_GPUS" in os.environ and (
        any(frame.name == "_lazy_init" for frame in frames)
        or isinstance(getattr(error, "obj", None), TargetGpu)
    )


def build_in_child(command: Any, extension: Any) -> int:
    """A process rather than a thread, since torch changes the compiler object as it goes."""
    sys.stdout.flush()
    sys.stderr.flush()
    child = os.fork()
    if child != 0:
        return child
    try:
        command.build_temp = os.path.join(command.build_temp, extension.name)
        os.makedirs(command.build_temp, exist_ok=True)
        command.build_extension(extension)
        sys.stdout.flush()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def build_side_by_side(command: Any, jobs: int) -> list[Any]:
    """Returns the extensions that failed."""
    waiting, failed = list(command.extensions), []
    running: dict[int, Any] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            extension = waiting.pop(0)
            running[build_in_child(command, extension)] = extension
        child, status = os.wait()
        if child in running and status != 0:
            failed.append(running[child])
        running.pop(child, None)
    return [each for each in command.extensions if each in failed]


def can_build_apart(command: Any) -> bool:
    # A script's own way to build an extension may rely on their order, or on shared state. And a
    # forked child would wait for ever for the script's threads.
    owner = command.build_extension.__module__.partition(".")[0]
    is_plain = owner in ("setuptools", "distutils", "Cython") and threading.active_count() == 1
    return is_plain and len(command.extensions) > 1


def build_extensions_in_parallel(_: Any) -> None:
    build_ext = importlib.import_module("distutils.command.build_ext").build_ext
    one_by_one = build_ext.build_extensions

    def build_extensions(self: Any) -> None:
        self.check_extensions_list(self.extensions)
        with contextlib.suppress(OSError):
            announce(sum(len(each.sources) for each in self.extensions), os.getcwd())
        if not can_build_apart(self):
            one_by_one(self)
            return
        # Also with one job, so that a build which goes on with more finds the same paths.
        jobs = os.environ.get("MAX_JOBS", "")
        everything = self.extensions
        self.extensions = build_side_by_side(self, max(int(jobs), 1) if jobs.isdigit() else 1)
        try:
            if self.extensions:
                print("envctl: trying the extensions that failed again, one by one", flush=True)
                one_by_one(self)  # One may link to another,
        except importlib.import_module("distutils.errors").LinkError:
            self.extensions, self.force = everything, True
            one_by_one(self)  # or to another's object files.
        finally:
            self.extensions = everything

    build_ext.build_extensions = build_extensions


def install() -> None:
    AfterImport("setuptools.command.build_ext", build_extensions_in_parallel)
    if "ENVCTL_JOB_GPUS" in os.environ:
        AfterImport("torch.cuda", show_target_gpu)
