"""Starts a build's compiler when envctl's job server has room for it: `python THIS COMPILER ARGS…`.

job_server.hpp describes the messages.
"""

from __future__ import annotations

import os
import signal
import socket
import sys

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".S", ".rs")
NOT_COMPILING = {"-E", "-M", "-MM", "--version"}
# What ccache does not see of nvcc's input. It takes options from the first three. And `nvcc -E`
# shows one of its passes, so an edit under `#if __CUDA_ARCH__` could go unnoticed.
NVCC_INPUTS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "ENVCTL_JOB_SOURCE_HASH")
# Configure tests, which nobody announces.
PROBES = ("conftest", "CMakeScratch", "CMakeTmp", "CompilerId", "meson-private")


def tell_server(*words: object) -> socket.socket:
    path = os.environ["ENVCTL_JOB_SERVER"]
    connection = socket.socket(socket.AF_UNIX)
    folder = os.open(os.path.dirname(path), os.O_PATH)
    try:
        fits = len(os.fsencode(path)) < 108
        connection.connect(path if fits else f"/proc/self/fd/{folder}/{os.path.basename(path)}")
    finally:
        os.close(folder)
    line = " ".join(map(str, [os.environ["ENVCTL_JOB_PACKAGE"], *words]))
    connection.sendall(os.fsencode(line) + b"\n")
    return connection


def announce(files: int, place: str) -> None:
    """Says how many files the build in the directory `place` will compile."""
    tell_server("plan", files, "".join(place.split())).close()


def announce_compilation_database() -> None:
    """CMake and Meson list a build's files in this one."""
    folder = os.getcwd()
    while folder.startswith(os.environ["ENVCTL_JOB_ROOT"] + "/"):
        try:
            with open(f"{folder}/compile_commands.json", "rb") as database:
                return announce(database.read().count(b'"file":'), folder)
        except OSError:
            folder = os.path.dirname(folder)


def without_dependency_file(command: list[str]) -> list[str]:
    """ccache gives up on these options of nvcc, and a build that runs once needs no such file."""
    if "--dependency-output" not in command:
        return command
    at = command.index("--dependency-output")
    rest = command[:at] + command[at + 2 :]
    return [word for word in rest if word != "--generate-dependencies-with-compile"]


def main() -> None:
    command = sys.argv[1:]
    sources = [word for word in command[1:] if word.endswith(SOURCES)]
    os.environ["ENVCTL_JOB_RUNNING"] = "1"
    if sources and not NOT_COMPILING.intersection(command) and "ENVCTL_JOB_SERVER" in os.environ:
        is_probe = any(mark in os.path.abspath(sources[0]) for mark in PROBES)
        if not is_probe:
            announce_compilation_database()
        turn = tell_server("probe" if is_probe else "job", os.environ["ENVCTL_JOB_MEMORY"])
        turn.recv(1)
        # The job lasts as long as the compiler has it open.
        os.set_inheritable(turn.detach(), True)
        cache = os.environ.get("ENVCTL_JOB_CACHE")
        if cache and not sources[0].endswith(".rs"):
            if os.path.basename(command[0]) == "nvcc":
                os.environ["CCACHE_COMPILERCHECK"] += str([os.getenv(n) for n in NVCC_INPUTS])
            command = [cache, *without_dependency_file(command)]
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
