"""`create --for` on a list that needs no repair, beside uv's install and the program's imports."""

from __future__ import annotations

import shlex
from dataclasses import replace

from catalogue import write_index_with_metadata
from lab import Lab
from measure import Contender, Row
from shell import read_into_memory, remove

# As in a paper on vision: the list has a demo's packages too, which the program does not use.
PACKAGES = ["torch", "torchvision", "opencv-python-headless", "matplotlib", "gradio"]
PROGRAM = "import cv2, matplotlib, numpy, torch\nfrom torchvision.transforms import Compose\n"


def index_url(lab: Lab) -> str:
    """Of the wheels that envctl locks. Its first run fetches them."""
    folder = lab.mirror / "program"
    if not (folder / "simple").exists():
        project = (
            f'base = "{lab.python}"\npackages = {PACKAGES}\n'
            '[target]\ngpus = ["sm_80"]\ndriver = "580.65.06"'
        )
        stack = lab.lock("program", project)
        (folder / "files").mkdir(parents=True, exist_ok=True)
        # Out of envctl's mirror, so that each tool has to ask the index.
        wheels = [each.rename(folder / "files" / each.name) for each in stack.archives]
        write_index_with_metadata(folder / "simple", wheels)
    return f"{lab.server.url}/program/simple"


def program(lab: Lab, is_cold: bool) -> Row:
    folder, url = lab.folder("program"), index_url(lab)
    (folder / "requirements.txt").write_text("\n".join(PACKAGES))
    (folder / "run.py").write_text(PROGRAM)
    store, cache = lab.runs / "program-store", lab.runs / "program-cache"
    create = lab.command(
        folder,
        *(lab.envctl, "create", "--for=run.py", "--gpu=sm_80", "--driver=580.65.06"),
        *("--base", lab.python),
        ENVCTL_CACHE=store,
        PIP_INDEX_URL=url,
    )
    script = f"uv venv -p {shlex.quote(str(lab.python))} && exec uv pip install -r requirements.txt"
    install = lab.command(folder, "sh", "-c", script, UV_CACHE_DIR=cache, UV_DEFAULT_INDEX=url)

    def start_afresh() -> None:
        remove(*folder.glob("envctl.*"), folder / ".envctl", folder / ".venv")
        remove(*store.glob("*/caches/trial*"))
        if is_cold:
            remove(store, cache)
            read_into_memory(list((lab.mirror / "program/files").iterdir()))

    def conclude(walls: list[float]) -> str:
        ours, theirs, imports = walls
        return (
            f"envctl takes {ours / (theirs + 1.5 * imports):.2f} of uv plus 1.5 times the imports."
        )

    contenders = [
        Contender("envctl", create, start_afresh),
        Contender("uv", install, start_afresh),
        Contender("the first imports", replace(install, words=[".venv/bin/python", "run.py"])),
    ]
    for each in [] if is_cold else contenders[:2]:
        each.before()
        each.command.run()
    title = f"`create --for`, with {'empty' if is_cold else 'full'} caches"
    return Row(title, contenders, rounds=3, conclude=conclude)
