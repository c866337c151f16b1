#!/usr/bin/env python3
"""How often does a request for a common package give an environment that imports it?

Each of 40 packages is asked for twice: unpinned, and pinned to a release of 2022 to 2024. Each
request gets a new folder, and a statement that a user would write first decides whether it works.

envctl  `create --no-bytecode SPEC`, with `--profile cpu` where the package is used with torch. It
        chooses the Python. `check` then runs on whatever was made.
uv      `uv venv` on Python 3.11 and `uv pip install --only-binary :all: SPEC`, with torch and NumPy
        where envctl has the profile. If that is refused or does not import, uv gets a second try
        in a new venv with sdists allowed, for 120 s, and the second try counts.

Both fetch from the registries that the user's settings name. Results are kept in DIR/results.json,
and a later run does only what is missing there.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Callable, Dict

from shell import remove

BUILD = Path(__file__).resolve().parent.parent / "build"
IMPORTS, REFUSED, BROKEN, TIMED_OUT = "imports", "refused", "ready, but broken", "timed out"
LIMIT, SDIST_LIMIT, SLOW = 900, 120, 120
# The status that `timeout` gives.
OVERDUE = 124
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
}


@dataclass(frozen=True)
class Subject:
    name: str
    pin: str
    statement: str
    with_torch: bool = False


# Chosen before the first run. Changing it to suit a result would make the rates meaningless.
SUBJECTS = [
    # Pinned to 2022.
    Subject("scikit-learn", "1.1.3", "from sklearn.linear_model import LogisticRegression"),
    Subject("seaborn", "0.12.1", "import seaborn"),
    Subject("wandb", "0.13.5", "import wandb"),
    Subject("librosa", "0.9.2", "import librosa"),
    Subject("gensim", "4.2.0", "from gensim.models import Word2Vec"),
    Subject("hydra-core", "1.2.0", "import hydra"),
    Subject("spacy", "3.4.3", "import spacy"),
    Subject("sentencepiece", "0.1.97", "import sentencepiece"),
    Subject("onnx", "1.12.0", "import onnx"),
    Subject("umap-learn", "0.5.3", "import umap"),
    Subject("statsmodels", "0.13.5", "import statsmodels.api"),
    Subject("shap", "0.41.0", "import shap"),
    Subject("pytorch-lightning", "1.7.7", "import pytorch_lightning", True),
    Subject(
        "sentence-transformers",
        "2.2.2",
        "from sentence_transformers import SentenceTransformer",
        True,
    ),
    # To 2023.
    Subject("matplotlib", "3.7.1", "import matplotlib.pyplot"),
    Subject("mlflow", "2.8.1", "import mlflow"),
    Subject("gradio", "3.50.2", "import gradio"),
    Subject("numba", "0.57.1", "from numba import njit"),
    Subject("xgboost", "1.7.6", "import xgboost"),
    Subject("h5py", "3.9.0", "import h5py"),
    Subject("scikit-image", "0.21.0", "from skimage import io, transform"),
    Subject("gymnasium", "0.29.1", "import gymnasium"),
    Subject("openai", "0.28.1", "import openai"),
    Subject("faiss-cpu", "1.7.4", "import faiss"),
    Subject("jax", "0.4.23", "import jax.numpy"),
    Subject("diffusers", "0.21.4", "from diffusers import DiffusionPipeline", True),
    Subject("peft", "0.5.0", "from peft import LoraConfig", True),
    # To 2024.
    Subject("lightgbm", "4.3.0", "import lightgbm"),
    Subject("nltk", "3.9.1", "import nltk"),
    Subject("optuna", "3.6.1", "import optuna"),
    Subject("tiktoken", "0.7.0", "import tiktoken"),
    Subject("onnxruntime", "1.17.1", "import onnxruntime"),
    Subject("evaluate", "0.4.2", "import evaluate"),
    Subject("fastapi", "0.110.0", "from fastapi import FastAPI"),
    Subject("ray", "2.9.3", "import ray"),
    Subject("polars", "0.20.31", "import polars"),
    Subject("langchain", "0.1.20", "import langchain.agents"),
    Subject("tensorflow", "2.16.1", "import tensorflow"),
    Subject("accelerate", "0.30.1", "from accelerate import Accelerator", True),
    Subject("kornia", "0.7.2", "import kornia", True),
]
REQUESTS = {spec: each for each in SUBJECTS for spec in (each.name, f"{each.name}=={each.pin}")}


@dataclass
class Result:
    outcome: str = ""
    reason: str = ""
    # Of the install alone.
    seconds: float = 0
    python: str = ""
    repairs: list[str] = field(default_factory=list)
    check_status: int | None = None
    transcript: str = ""

    @property
    def has_false_error(self) -> bool:
        return self.outcome == IMPORTS and bool(self.check_status)

    @property
    def is_failure(self) -> bool:
        return self.outcome != IMPORTS or self.has_false_error


Results = Dict[str, Dict[str, Result]]


@dataclass
class Attempt:
    """One tool's go at one request."""

    folder: Path
    result: Result = field(default_factory=Result)

    def call(
        self, *words: str, limit: float = LIMIT, variables: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        with subprocess.Popen(
            words,
            cwd=self.folder,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                process.communicate(timeout=limit)
                status = process.returncode
            except subprocess.TimeoutExpired:
                status = OVERDUE
            finally:
                # A build leaves compilers running.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            output, errors = process.communicate()
        shown = errors if "--json" in words else output + errors
        self.result.transcript += f"$ {shlex.join(words)}\n{shown}[status {status}]\n"
        return subprocess.CompletedProcess(words, status, output, errors)

    def install(self, *words: str, limit: float = LIMIT) -> str | None:
        """Gives the output, or nothing if it failed."""
        start = time.monotonic()
        done = self.call(*words, limit=limit)
        self.result.seconds = round(time.monotonic() - start, 1)
        if done.returncode == 0:
            return done.stdout
        if done.returncode == OVERDUE:
            self.result.outcome, self.result.reason = TIMED_OUT, f"no answer in {limit} s"
        else:
            error = re.search(r"^ *(error|×).*", done.stderr, re.MULTILINE | re.DOTALL)
            reason = " ".join((error[0] if error else done.stderr).split())
            self.result.outcome, self.result.reason = REFUSED, reason[:300]
        return None

    def try_statement(self, python: str, subject: Subject) -> None:
        variables = {**NO_TELEMETRY, "HOME": str(self.folder)}
        done = self.call(python, "-B", "-c", subject.statement, variables=variables)
        self.result.outcome, self.result.reason = IMPORTS, ""
        if done.returncode:
            errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", done.stderr, re.MULTILINE)
            self.result.outcome = BROKEN
            self.result.reason = errors[-1][:300] if errors else f"status {done.returncode}"


def ask_envctl(attempt: Attempt, spec: str, arguments: argparse.Namespace) -> None:
    subject, result = REQUESTS[spec], attempt.result
    envctl = str(arguments.envctl.resolve())
    # Or a project further up would be taken for this one.
    (attempt.folder / "envctl.toml").touch()
    profile = ["--profile", "cpu"] if subject.with_torch else []
    output = attempt.install(envctl, "create", "--no-bytecode", "--json", *profile, spec)
    if output is None:
        return
    made = json.loads(output)
    result.python = made["stack"]["python"]
    result.repairs = [f"{repair['kind']} {repair['spec']}" for repair in made["repairs"]]
    attempt.try_statement(".envctl/bin/python", subject)
    result.check_status = attempt.call(envctl, "check").returncode


def ask_uv(attempt: Attempt, spec: str, arguments: argparse.Namespace) -> None:
    subject = REQUESTS[spec]
    uv = [*shlex.split(arguments.uv), "--cache-dir", str(arguments.work / "uv-cache")]
    install = [*uv, "pip", "install", "--python", ".venv", spec]
    install += ["torch", "numpy"] if subject.with_torch else []
    for options, limit in ((["--only-binary", ":all:"], LIMIT), ([], SDIST_LIMIT)):
        remove(attempt.folder / ".venv")
        venv = attempt.call(*uv, "venv", "--no-project", "--no-python-downloads", "--python=3.11")
        if venv.returncode:
            raise SystemExit(f"bench/ready.py: uv made no venv:\n{venv.stderr}")
        if attempt.install(*install, *options, limit=limit) is not None:
            attempt.try_statement(".venv/bin/python", subject)
        if attempt.result.outcome == IMPORTS:
            return


TOOLS: dict[str, Callable[[Attempt, str, argparse.Namespace], None]] = {
    "envctl": ask_envctl,
    "uv": ask_uv,
}


def load(file: Path) -> Results:
    saved = json.loads(file.read_text()) if file.exists() else {}
    return {
        tool: {spec: Result(**each) for spec, each in saved.get(tool, {}).items()} for tool in TOOLS
    }


def save(file: Path, tool: str, spec: str, result: Result) -> None:
    """Reads the file anew, so as to keep what another run has added meanwhile."""
    results = load(file)
    results[tool][spec] = result
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(results, default=asdict, indent=1))
    draft.replace(file)


def is_wanted(spec: str, earlier: Result | None, arguments: argparse.Namespace) -> bool:
    if arguments.packages and not {spec, REQUESTS[spec].name} & set(arguments.packages):
        return False
    if arguments.failures:
        return earlier is not None and earlier.is_failure
    return earlier is None or bool(arguments.packages)


def describe(result: Result | None) -> str:
    if result is None:
        return ""
    text = result.outcome + (f": {result.reason[:100]}" if result.reason else "")
    return text.replace("|", "\\|") + (", but `check` has an error" * result.has_false_error)


def run_tool(tool: str, file: Path, arguments: argparse.Namespace) -> None:
    for spec in REQUESTS:
        if not is_wanted(spec, load(file)[tool].get(spec), arguments):
            continue
        attempt = Attempt(Path(tempfile.mkdtemp(dir=arguments.work)))
        try:
            TOOLS[tool](attempt, spec, arguments)
        finally:
            remove(attempt.folder)
        result = attempt.result
        save(file, tool, spec, result)
        summary = f"{tool} `{spec}` ({result.seconds:.0f} s): {describe(result)}"
        print(summary, flush=True)
        if tool == "envctl" and arguments.log and (result.is_failure or result.seconds > SLOW):
            with arguments.log.open("a") as log:
                log.write(f"\n## {summary}\n\n```\n{result.transcript}```\n")


def format_rate(results: list[Result]) -> str:
    working = sum(result.outcome == IMPORTS for result in results)
    return f"{working} of {len(results)} ({working / len(results):.1%})" if results else ""


def format_report(results: Results) -> str:
    lines = [
        "| request | envctl | Python | repairs | seconds | uv | seconds |",
        "|---|---|---|---|--:|---|--:|",
    ]
    for spec in REQUESTS:
        ours, theirs = (results[tool].get(spec) for tool in TOOLS)
        repairs = "; ".join(f"`{repair}`" for repair in ours.repairs) if ours else ""
        cells = [f"`{spec}`", describe(ours), ours.python if ours else "", repairs]
        cells += [f"{ours.seconds:.0f}" if ours else "", describe(theirs)]
        cells += [f"{theirs.seconds:.0f}" if theirs else ""]
        lines.append(f"| {' | '.join(cells)} |")
    lines += [
        f"\n| tool | imports | unpinned | pinned | {REFUSED} | {BROKEN} | {TIMED_OUT} |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for tool, done in results.items():
        unpinned = [result for spec, result in done.items() if "==" not in spec]
        pinned = [result for spec, result in done.items() if "==" in spec]
        outcomes = [result.outcome for result in done.values()]
        cells = [tool, *map(format_rate, (unpinned + pinned, unpinned, pinned))]
        cells += [str(outcomes.count(outcome)) for outcome in (REFUSED, BROKEN, TIMED_OUT)]
        lines.append(f"| {' | '.join(cells)} |")
    false_errors = sum(result.has_false_error for result in results["envctl"].values())
    lines.append(f"\n`check` has an error on {false_errors} of the environments that import.")
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/ready.py",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help="run these again: NAME or NAME==PIN")
    add("--failures", action="store_true", help="run again only what failed")
    add("--report", action="store_true", help="run nothing, and print the results so far")
    add("--tool", choices=list(TOOLS), help="only this one")
    add("--envctl", type=Path, default=BUILD / "bin/envctl", metavar="PROGRAM")
    add("--uv", default="uv", metavar="COMMAND", help="uv, with any options that the site needs")
    add("--work", type=Path, default=BUILD / "ready", metavar="DIR", help="uv's cache goes here")
    add("--log", type=Path, metavar="FILE", help="append envctl's failures and slow creates")
    arguments = parser.parse_args()
    for name in arguments.packages:
        if name not in REQUESTS:
            parser.error(f"`{name}` is not in the list")
    arguments.work = arguments.work.resolve()
    arguments.tools = [] if arguments.report else [arguments.tool] if arguments.tool else [*TOOLS]
    if "envctl" in arguments.tools and not arguments.envctl.is_file():
        parser.error(f"there is no `{arguments.envctl}`; run scripts/build")
    if "uv" in arguments.tools and not shutil.which((shlex.split(arguments.uv) or [""])[0]):
        parser.error(f"there is no `{arguments.uv}`; name it with --uv")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.work.mkdir(parents=True, exist_ok=True)
    file = arguments.work / "results.json"
    for tool in arguments.tools:
        run_tool(tool, file, arguments)
    if "uv" in arguments.tools:
        remove(arguments.work / "uv-cache")
    print(f"\n{format_report(load(file))}")


if __name__ == "__main__":
    main()
