"""All that some commands print. After a wanted change, run this with UPDATE_SNAPSHOTS=1."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from index_server import World

STORIES = {
    "daily": """
        create --base PYTHON tool
        create
        add --dry-run leaf<2
        add leaf<2
        list
        why leaf
        add leaf>=2 --dry-run
        remove leaf
        update
        rollback
        generations
        remove tool nothing
        create --locked --python 3.8""",
    "refusals": """
        create --base PYTHON tol
        create --base PYTHON tool==9
        create --base PYTHON capped leaf>=2
        create --base PYTHON tool[fast]
        create --base PYTHON tool --offline
        create --profile cuda
        create --profile cuda --gpu H100 --driver 470.57.02 torch==2.11.0 --offline
        create --profile megatorn
        create cpu""",
    "repairs": """
        create --base PYTHON paper==1.0 leaf==2.0
        why leaf
        create --base PYTHON paper==1.0 leaf==2.0 --allow-broken
        remove leaf
        update
        why leaf
        add sloppy
        remove paper""",
    "environments": """
        lock --base PYTHON tool
        lock --env old leaf<2
        create --env old
        add capped
        update --env old""",
}


def masked(text, world):
    text = text.replace(str(world.root), "ROOT").replace(sys.executable, "PYTHON")
    text = re.sub(r"(?m)^.*(\(the base's\)| base)$\n", "", text)
    text = re.sub(r"(?i)(python )3[\d.]+", r"\g<1>3", text)
    text = re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", "TIME", text)
    return re.sub(r" +", " ", re.sub(r"[\d.]+ k?B\b", "SIZE", text))


@pytest.mark.parametrize("story", STORIES)
def test_what_users_see(tmp_path, story):
    seen = ""
    with World(tmp_path, mirrored=True) as world:
        world.main.add("leaf", "1.0", "2020-01-01", "old = 1")
        world.main.add("leaf", "2.0", "2023-01-01")
        world.main.add("tool", "1.0", requires=["leaf"])
        world.main.add("einops", "1.0")
        world.main.add("capped", "1.0", requires=["leaf<2"])
        world.main.add("paper", "1.0", "2021-01-01", "from leaf import old", requires=["leaf"])
        world.main.add("sloppy", "1.0", "2021-01-01", "import einops")
        project = world.project(CUDA_VISIBLE_DEVICES="")
        for line in STORIES[story].strip().splitlines():
            words = shlex.split(line.replace("PYTHON", sys.executable))
            result = project.envctl(*words, status=None)
            seen += f"$ envctl {line.strip()}\n"
            seen += masked(f"{result.stdout}{result.stderr}[{result.returncode}]\n\n", world)
    file = Path(__file__).with_name("snapshots") / f"{story}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(seen)
    assert seen == file.read_text()
