"""`run --sandbox` on each kind of node: older kernels are imitated by refusing system calls."""

import ctypes
import os
import shutil
import socket
import subprocess
import sys

import pytest
from kit import ENVCTL, EXAMPLE, losses
from sources import add_recipe, project_files, write_tree

UNSHARE, LANDLOCK = 272, 444
WITHOUT_CALL = """
import ctypes, os, struct, sys
code = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
rules = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(code), ctypes.addressof(rules)), 0, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
LANDLOCK_VERSION = ctypes.CDLL(None).syscall(LANDLOCK, 0, 0, 1)
HAS_NAMESPACES = subprocess.run(["unshare", "-Urn", "true"], check=False).returncode == 0
NODES = {
    "landlock": (None, LANDLOCK_VERSION > 0 and HAS_NAMESPACES),
    "no-namespaces": (UNSHARE, LANDLOCK_VERSION > 0),
    "first-landlock": (None, LANDLOCK_VERSION > 0 and HAS_NAMESPACES),
    "bubblewrap": (LANDLOCK, shutil.which("bwrap") and HAS_NAMESPACES),
}


def without(call):
    return [] if call is None else [sys.executable, "-c", WITHOUT_CALL, call]


def need(node):
    if not NODES[node][1]:
        pytest.skip(f"this machine cannot be a {node} node")


@pytest.fixture
def project(site, tmp_path):
    (tmp_path / "home/.ssh").mkdir(parents=True)
    (tmp_path / "home/.ssh/key").write_text("secret")
    made = site.create(name="home/project")
    made.variables["HOME"] = str(tmp_path / "home")
    return made


@pytest.fixture(params=NODES)
def allows(request, project, saboteur):
    """Whether a line of Python succeeds in the sandbox."""
    need(request.param)
    node = without(NODES[request.param][0])
    if request.param == "first-landlock":
        node = [saboteur, "landlock", "1"]

    def attempt(code, *flags):
        code = f"import os, socket, tempfile\ntry: {code}\nexcept OSError: exit(7)"
        command = [ENVCTL, "run", "--sandbox", *flags, "python", "-c", code]
        result = project.execute(*node, *command, status=None)
        assert result.returncode in (0, 7), result.stderr
        return result.returncode == 0

    attempt.node = request.param
    return attempt


def test_only_the_project_and_named_paths_are_in_reach(allows, tmp_path):
    read, write = "open('../.ssh/key').read()", "open('../.ssh/new', 'w')"
    assert allows("open('result', 'w'); os.rename('result', 'done'); tempfile.mkstemp()")
    assert allows("import multiprocessing as m; m.Lock(); os.openpty(); open(os.devnull, 'w')")
    assert not allows(read)
    assert not allows(write)
    assert allows(read, "--read", tmp_path / "home/.ssh/key")
    assert not allows(write, "--read", "../.ssh")
    assert allows(write, "--write", "../.ssh")


def test_a_link_in_the_project_leads_nowhere(allows, project):
    (project.folder / "link").symlink_to("../.ssh/key")
    assert not allows("open('link')")
    assert not allows("os.link('../.ssh/key', 'hard')")


def test_files_move_between_writable_directories_and_nowhere_else(allows, project):
    write_tree(project.folder, {"a/deep/f": "", "a/g": "", "b/x": ""})
    (project.folder / "a/link").symlink_to("../../.ssh/key")
    (project.folder / "way").symlink_to("../.ssh")
    assert allows("os.rename('a/deep/', 'b/deep'); os.link('a/g', 'b/g'); open('b/deep/f')")
    assert allows("os.replace('g', os.path.abspath('h'), src_dir_fd=os.open('a', os.O_RDONLY))")
    assert not allows("os.rename('a/absent', 'b/absent')")
    for source in ("../.ssh/key", "way/key", "b/../../.ssh/key"):
        assert not allows(f"os.rename('{source}', 'b/key')")
        assert not allows(f"os.link('{source}', 'b/key')")
    assert not allows("os.link('link', 'b/key', src_dir_fd=os.open('a', os.O_RDONLY))")
    assert not allows("os.rename('b/x', 'way/authorized_keys')")


def test_under_the_first_landlock_signals_and_the_status_pass_through(project, saboteur):
    need("first-landlock")
    code = """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getppid(), signal.SIGUSR1)
        exit(9 if signal.sigtimedwait([signal.SIGUSR1], 30) else 0)
    """
    command = [ENVCTL, "run", "--sandbox", "python", "-c", code]
    project.execute(saboteur, "landlock", "1", *command, status=9)


def test_under_the_first_landlock_a_build_moves_its_files_and_stays_confined(site, saboteur):
    need("first-landlock")
    moves = f"""
import tempfile
os.rename(tempfile.mkstemp(dir=tempfile.mkdtemp(dir="."))[1], "made/moved.py")
assert not os.system("! touch {site.root}/planted")
"""
    add_recipe(site, "made", project_files("made", code=moves))
    project = site.project()
    project.execute(saboteur, "landlock", "1", ENVCTL, *site.create_arguments("made"))
    project.python("import made.moved")


def test_the_network_is_there_only_if_asked_for(allows):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.create_connection({server.getsockname()})"
        assert not allows(connect)
        assert allows(connect, "--network")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        allows(f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {server.getsockname()})")
        with pytest.raises(BlockingIOError):
            server.recv(1)


def test_namespaces_give_ranks_a_loopback_and_protect_the_environment(allows):
    meet = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert allows(meet) == (allows.node != "no-namespaces")
    assert allows("open('.envctl/new', 'w')") == (allows.node == "no-namespaces")


def test_read_paths_and_stores_in_writable_folders_stay_as_they_are(allows, site, project):
    write_tree(project.folder, {"data/set/f": "", "data/set/out/x": ""})
    write_tree(project.folder, {"sub/envctl.toml": ""})
    sibling = site.create(name="home/project/sub")
    project.variables.update(TMPDIR=str(site.root / "tmp"), ENVCTL_CACHE=str(site.cache))
    (site.root / "tmp").mkdir()
    flags = ["--read", "data/set", "--write", "data/set/out", "--write", site.cache]
    if allows.node == "no-namespaces":
        command = [*without(UNSHARE), ENVCTL, "run", "--sandbox", *flags, "true"]
        (warning,) = [w for w in project.execute(*command).stderr.splitlines() if "--read" in w]
        assert all(str(each) in warning for each in ("data/set`", site.cache, sibling.prefix))
        return
    assert allows(
        "open('data/set/f').read(); open('data/set/out/y', 'w'); open('data/z', 'w')", *flags
    )
    project.execute("cp", "-al", ".envctl", "linked")
    shutil.copytree(site.cache, project.folder / "unnamed")
    fallback = f"{site.root}/tmp/envctl-store-{os.geteuid()}/v1"
    for change in (
        "os.remove('data/set/f')",
        "os.chmod('data/set/f', 0)",
        "os.link('data/set/f', 'hard')",
        "os.rename('data/set', 'data/old')",
        "os.rename('data', 'old')",
        f"open('{site.cache}/v1/entries/planted', 'w')",
        f"os.makedirs('{fallback}/entries')",
        f"os.chmod('{sibling.generation()}/pyvenv.cfg', 0o666)",
        f"os.remove('{sibling.prefix}/bin/python')",
        "os.chmod('linked/g1/pyvenv.cfg', 0o666)",
        "open('unnamed/v1/entries/planted', 'w')",
    ):
        assert not allows(change, *flags), change


def test_a_login_in_a_variable_needs_network_and_ipython_has_a_directory(project):
    need("landlock")
    project.variables.update(INDEX="a://one b://me:hunter2" + "@two/", PLAIN="a://one/@two")
    seen = project.envctl("run", "--sandbox", "env").stdout
    assert "hunter2" not in seen and "PLAIN=" in seen
    assert "hunter2" in project.envctl("run", "--sandbox", "--network", "env").stdout
    project.envctl("run", "--sandbox", "sh", "-c", 'mkdir -p "$IPYTHONDIR/profile"')
    own = write_tree(project.folder.parent / ".ipython", {"history": ""})
    assert "IPYTHONDIR" not in project.envctl("run", "--sandbox", "--write", own, "env").stdout


def test_a_base_in_the_home_opens_only_its_own_parts(allows, site, project):
    local = write_tree(site.root / "home/.local", {"share/keyring": "secret"})
    project.execute(sys.executable, "-m", "venv", "--without-pip", local)
    project.envctl("create", "--base", local / "bin/python")
    assert allows(f"os.listdir('{local}/lib')")
    assert not allows(f"open('{local}/share/keyring')")


def test_a_planted_link_does_not_widen_the_next_run(allows, project):
    write_tree(project.folder / "mine", project_files("mine"))
    project.envctl("add", "-e", "mine")
    shutil.rmtree(project.folder / "mine")
    for name in ("mine", "cache", "libs"):
        (project.folder / name).symlink_to("../.ssh")
    project.variables["TRITON_CACHE_DIR"] = str(project.folder / "cache")
    project.variables["LD_LIBRARY_PATH"] = str(project.folder / "libs")
    assert not allows("open('../.ssh/key')") and not allows("open('cache/key')")


@pytest.mark.skipif(LANDLOCK_VERSION < 9, reason="needs Landlock's rules for socket files")
def test_another_programs_socket_file_is_out_of_reach(project):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('agent')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project.folder / "agent"))
        server.listen()
        project.python(connect)
        refusal = project.envctl("run", "--sandbox", "python", "-c", connect, status=1)
    assert "PermissionError" in refusal.stderr


def test_a_project_that_is_the_home_folder_is_not_opened_up(project):
    need("landlock")
    result = project.envctl("run", "--sandbox", "cat", "envctl.toml", status=1, HOME=project.folder)
    assert "contains your home directory" in result.stderr


def test_with_no_sandbox_on_the_node_nothing_runs(project):
    command = [ENVCTL, "run", "--sandbox", "python", "-c", "print('ran')"]
    result = project.execute(*without(LANDLOCK), *command, status=1, PATH="/nonexistent")
    assert "offers no sandbox" in result.stderr
    assert result.stdout == ""


def test_its_flags_need_the_sandbox(project):
    assert "--sandbox" in project.envctl("run", "--network", "true", status=2).stderr


def test_a_source_build_cannot_write_outside_its_folders(site, tmp_path):
    need("no-namespaces")
    add_recipe(site, "nosy", project_files("nosy", code=f"open('{tmp_path}/planted', 'w')"))
    refusal = site.project().envctl(*site.create_arguments("nosy"), status=1)
    assert "PermissionError" in refusal.stderr
    assert not (tmp_path / "planted").exists()


def test_a_source_build_cannot_write_the_store_through_its_environment(site):
    need("no-namespaces")
    site.add_wheel("tool", "1.0")
    edit = "import tool; os.chmod(tool.__file__, 0o644); open(tool.__file__, 'a')"
    add_recipe(site, "nosy", project_files("nosy", code=edit), depends=["tool"])
    assert (
        "PermissionError" in site.project().envctl(*site.create_arguments("nosy"), status=1).stderr
    )


def test_a_build_says_so_where_it_cannot_be_confined(site):
    add_recipe(site, "made", project_files("made"))
    stand_ins = write_tree(site.root / "stand-ins", {"bwrap": "#!/bin/sh\nexit 1\n"})
    (stand_ins / "bwrap").chmod(0o755)
    project = site.project()
    path = f"{stand_ins}:{project.variables['PATH']}"
    command = [*without(LANDLOCK), ENVCTL, *site.create_arguments("made")]
    assert "neither Landlock nor" in project.execute(*command, PATH=path).stderr


@pytest.mark.real
@pytest.mark.full
def test_two_ranks_train_in_the_sandbox(cpu):
    need("landlock")
    job = ["torchrun", "--nproc-per-node", "2", EXAMPLE]
    cpu.envctl("run", "--sandbox", "sh", "-c", "touch made && rm made")
    first, *_, last = losses(cpu.envctl("run", "--sandbox", "--read", EXAMPLE, *job).stdout)
    assert last < first / 2
