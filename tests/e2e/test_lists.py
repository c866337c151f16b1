"""`add -r` and `create -r`: requirements.txt and environment.yml as people have them."""

import hashlib

import pytest
from kit import make_wheel


def planned(site, name, text, *arguments, **options):
    """What the built-in manifest would install for a file; nothing is fetched."""
    project = site.project()
    (project.folder / name).write_text(text)
    command = ["create", "-r", name, "--dry-run", "--offline", *arguments]
    return (project.envctl if options else project.json)(*command, ENVCTL_MIRROR="", **options)


@pytest.fixture
def project(site):
    site.add_wheel("leaf", "1.0")
    site.add_wheel("leaf", "2.0")
    site.add_wheel("tool", "1.0", requires=["leaf"])
    site.add_wheel("seed", "1.0")
    return site.create("seed")


def test_a_powershell_file_is_read_and_its_dead_index_is_named(site, project):
    make_wheel(site.index, "stranger", "1.0")
    text = (
        "--extra-index-url http://me:secret@127.0.0.1:9/simple\r\n"
        "Leaf \\\r\n  <2  # old\r\nstranger\r\npywin32; sys_platform == 'win32'\r\n"
    )
    (project.folder / "r.txt").write_text(text, encoding="utf-16")
    said = project.envctl("add", "-r", "r.txt", PIP_RETRIES=0, status=1).stderr
    assert "127.0.0.1:9/simple" in said.split("error: ")[1] and "secret" not in said
    (project.folder / "r.txt").write_text(text.partition("\n")[2], encoding="utf-16")
    project.envctl("add", "-r", "r.txt")
    assert project.python("import leaf, stranger; print(leaf.VERSION)") == "1.0"


def test_hashes_are_held_to(site, project):
    digest = hashlib.sha256(next(site.mirror.rglob("leaf-1.0*")).read_bytes()).hexdigest()
    file = project.folder / "r.txt"
    file.write_text(f"leaf==2.0 \\\n  --hash=sha256:{digest}\n")
    assert "r.txt:1: `leaf-2.0" in project.envctl("add", "-r", file, status=1).stderr
    file.write_text(f"leaf==1.0 \\\n  --hash=sha256:{'0' * 64} \\\n  --hash=sha256:{digest}\n")
    project.envctl("add", "-r", file)


def test_constraints_bound_what_others_bring_in_and_bring_nothing_in(project):
    (project.folder / "c.txt").write_text("leaf<2\nabsent==1\n")
    (project.folder / "r.txt").write_text("-c c.txt\ntool\n")
    project.envctl("add", "-r", "r.txt")
    project.envctl("update", "--offline")
    assert project.python("import leaf; print(leaf.VERSION)") == "1.0"
    assert "it is a constraint" in project.envctl("add", "leaf>=2", "--offline", status=1).stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "torch==2.1.2+cu121\n"),
        ("r.txt", "--index-url http://127.0.0.1:9/whl/cu121\ntorch==2.1.2\n"),
        (
            "e.yml",
            "dependencies:\n- python=3.11.5\n- pytorch::pytorch=2.1.2\n- pytorch-cuda=12.1\n",
        ),
    ],
)
def test_a_cuda_label_chooses_that_torch_and_that_cuda(site, name, text):
    stack = planned(site, name, text, "--gpu", "A100")["stack"]
    assert (stack["torch"], stack["cuda"]) == ("2.1.2", "12.1")


@pytest.mark.parametrize(
    ("name", "text"),
    [("r.txt", "torch==2.13.0+cpu\n"), ("e.yaml", "dependencies: [pytorch, cpuonly]\n")],
)
def test_a_cpu_label_chooses_the_cpu_build(site, name, text):
    assert set(planned(site, name, text)["stack"]) == {"python", "torch"}
    refused = planned(site, name, text, "--profile", "cuda", status=1)
    assert "--profile cpu" in refused.stderr


def test_conda_packages_that_cannot_be_served_are_named(site):
    text = "dependencies:\n- numpy\n- ffmpeg=4.3\n- openmpi\n- libgcc-ng=11.2.0\n- make\n"
    assert (
        "`ffmpeg==4.3.*` needs conda-forge"
        in planned(site, "environment.yml", text, status=1).stderr
    )
    result = site.project().envctl(
        "create", "-r", "environment.yml", "--dry-run", "--offline", "--loosen", ENVCTL_MIRROR=""
    )
    assert "+ numpy" in result.stdout
    assert "+ make" in result.stdout
