"""`pack NAME.sqsh` and `run --image`. Only root may mount here, so others test the unpacking."""

import os
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kit import ENVCTL, Project, wait_until

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists("/dev/fuse") or not shutil.which("squashfuse_ll"),
    reason="needs root, FUSE and Debian's squashfuse",
)
NOBODY = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
WAIT = "import os, sys, tool; print(tool.__file__, os.getpid(), flush=True); sys.stdin.read()"


@pytest.fixture
def node():
    """It has envctl, and neither a project, a store nor a conda client."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        for part in ("bin", "libexec"):
            shutil.copytree(ENVCTL.parents[1] / part, f"{folder}/{part}")
        node = Project(folder, PATH=f"{folder}/bin:/usr/bin:/bin", TMPDIR=folder, HOME=folder)
        node.run = ["envctl", "run", "--image", f"{folder}/env.sqsh"]
        node.mounts = lambda: Path("/proc/mounts").read_text().count(folder)
        yield node


@pytest.fixture
def packed(site, node):
    files = {"tool.py": "def main(): print('ran')", "noise": os.urandom(1 << 20)}
    site.add_wheel("tool", "1.0", files=files, scripts={"tool": "tool:main"})
    project = site.project()
    project.envctl("create", "--base", "/usr/bin/python3", "--manifest", site.manifest, "tool")
    said = project.envctl("pack", node.folder / "env.sqsh", PATH="/usr/bin:/bin").stderr
    assert "each node needs its own `squashfuse_ll`" in said
    return project


def start(node, code=WAIT):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*node.run, "python", "-c", code], cwd=node.folder, env=node.variables, **options
    )


def test_ranks_share_one_mount_and_the_last_one_unmounts(packed, node):
    ranks = [start(node) for _ in range(4)]
    files, pids = zip(*(each.stdout.readline().split() for each in ranks))
    assert len(set(files)) == node.mounts() == 1
    # So ranks may attach to each other's memory, and ssh sees root's files as root's.
    for kind in ("user", "mnt"):
        assert os.readlink(f"/proc/{pids[0]}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")
    for each in ranks:
        assert Path(files[0]).is_file()
        each.communicate()
    assert node.mounts() == 0
    assert node.execute(*node.run, "sh", "-c", "tool; exit 7", status=7).stdout == "ran\n"


def test_a_job_can_still_import_after_all_its_processes_got_sigterm(packed, node):
    code = (
        "import signal, sys; signal.signal(15, lambda *_: sys.exit(__import__('tool').main()))\n"
        "print(flush=True); signal.pause()"
    )
    rank = start(node, code)
    rank.stdout.readline()
    node.execute("pkill", "-f", f"squashfuse_ll {node.folder}")
    rank.terminate()
    assert rank.communicate()[0] == "ran\n" and node.mounts() == 0


def test_a_killed_job_leaves_no_mount_or_one_that_the_next_clears(packed, node):
    rank = start(node)
    rank.stdout.readline()
    rank.kill()
    wait_until(lambda: node.mounts() == 0)
    rank = start(node)
    rank.stdout.readline()
    node.execute("pkill", f"-{signal.SIGKILL.value}", "-f", str(node.folder))
    rank.wait()
    assert node.mounts() == 1
    (node.folder / "job2").mkdir(0o700)
    assert node.execute(*node.run, "tool", TMPDIR=node.folder / "job2").stdout == "ran\n"
    assert node.mounts() == 0


def unpacks_once(node, *command):
    if os.stat("/dev/fuse").st_mode & 6:
        pytest.skip("every user may mount on this host")
    with ThreadPoolExecutor() as pool:
        ranks = list(pool.map(lambda _: node.execute(*NOBODY, *node.run, *command), range(3)))
    assert "".join(each.stderr for each in ranks).count("Unpacking the image") == 1
    return ranks[0].stdout


def test_where_fuse_is_not_allowed_it_unpacks_once(packed, node):
    assert unpacks_once(node, "tool") == "ran\n"


def test_a_damaged_or_truncated_image_is_refused_by_name(packed, node):
    image = node.folder / "env.sqsh"
    whole = image.read_bytes()
    node.execute("sh", "-c", "cp -p env.sqsh copy && mv copy env.sqsh")
    assert "Checking this copy" in node.execute(*node.run, "true").stderr
    assert node.execute(*node.run, "true").stderr == ""
    for at in (40, 100, len(whole) // 2, len(whole) - 20):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in (whole[:at], flipped):
            image.write_bytes(damaged)
            assert "env.sqsh" in node.execute(*node.run, "true", status=1).stderr
    assert node.mounts() == 0


def test_what_the_command_leaves_running_keeps_the_mount(packed, node):
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(.02)"
    late = ["python", "-c", f"{wait}\nimport tool; os.mkdir('ok')"]
    code = f"import subprocess as s; s.Popen({late!r}, stdout=s.DEVNULL, stderr=s.DEVNULL)"
    node.execute(*node.run, "python", "-c", code)
    (node.folder / "go").touch()
    wait_until(lambda: (node.folder / "ok").exists() and node.mounts() == 0)


def test_another_format_and_anothers_image_are_refused(packed, node):
    packed.execute("mksquashfs", "envctl.toml", "container.sqsh")
    assert "is not a pack" in packed.envctl("pack", "container.sqsh", status=1).stderr
    packed.envctl("pack", node.folder / "env.sqsh", PATH="/usr/bin:/bin")
    assert "`.sqsh`" in packed.envctl("pack", "env.sif", status=2).stderr


def test_an_altered_file_stops_the_image(packed, node):
    file = next(packed.generation().rglob("tool.py"))
    file.unlink()
    file.write_text("other")
    assert "altered" in packed.envctl("pack", "x.sqsh", PATH="/usr/bin:/bin", status=1).stderr
    assert not (packed.folder / "x.sqsh").exists()


def test_the_usual_tools_mount_it_at_any_path(packed, node):
    script = "mkdir 'a b' && squashfuse env.sqsh 'a b' && 'a b/bin/tool'; umount 'a b'"
    assert node.execute("sh", "-c", script).stdout == "ran\n"


@pytest.mark.real
def test_an_image_with_its_own_python_carries_its_tools(real_project, node):
    project = real_project("image")
    project.envctl("create", "python==3.12.*")
    project.envctl("pack", node.folder / "env.sqsh")
    node.variables["PATH"] = str(node.folder / "bin")
    code = "import ssl, sqlite3, sys; print(sys.prefix)"
    assert "/images/" in node.execute(*node.run, "python", "-c", code).stdout
    node.variables["PATH"] += ":/usr/bin"
    assert "/staged/" in unpacks_once(node, "python", "-c", code)
