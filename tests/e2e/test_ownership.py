"""envctl removes and overwrites only what it made, and spares what is in use."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from kit import ENVCTL, Project, make_wheel, snapshot, wait_until
from sources import add_recipe, project_files, write_tree

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become other users")


@pytest.fixture
def project(site):
    for name in ("aa", "bb", "cc"):
        site.add_wheel(name, "1.0", scripts={name: "os:getcwd"})
    return site.create("aa")


def age(folder):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (1e9, 1e9), follow_symlinks=False)


@pytest.mark.parametrize(
    "names",
    [
        ["g09/data", "g16/data", "bin/script"],
        ["g1/result", "g2/result", "g3/result", "current", "retired/g1"],
        ["g1/envctl/notes", "g2/envctl/notes", "bin/tool"],
        [".draft-paper/x", ".draft-a-1-b", "README"],
        ["format"],
    ],
)
def test_a_folder_that_is_no_environment_loses_nothing(site, project, names):
    folder = write_tree(site.root / "theirs", dict.fromkeys(names, "g1\n"))
    write_tree(site.root / "theirs.busy", {"plan.txt": "mine"})
    age(site.root / "theirs.busy")
    before = snapshot(folder)
    assert "is not an environment" in project.envctl("create", "--prefix", folder, status=1).stderr
    project.envctl("gc", "--keep", "0", "--prefix", folder)
    for words in (["rollback", "g1"], ["verify", "--repair", "--generation", "g1"], ["pin", "g1"]):
        project.envctl(*words, "--prefix", folder, status=1)
    assert snapshot(folder) == before and (site.root / "theirs.busy/plan.txt").exists()


def test_a_users_files_within_an_environments_folder_stay(project):
    mine = {"bin/script": "#!/bin/sh\n", "g2/results": "1", "g09/x": "2", ".draft-paper": "3"}
    write_tree(project.prefix, mine)
    write_tree(project.prefix.parent, {".envctl.busy/notes": "4", ".envctl.toml.next-steps": "5"})
    age(project.folder / ".envctl.busy")
    shutil.copy(ENVCTL, project.prefix / "bin")
    project.envctl("add", "bb")
    project.envctl("remove", "aa")
    (project.prefix / "format").unlink()
    assert project.json("gc", "--keep", "0")["generations"] == ["g1", "g3"]
    assert all((project.prefix / name).read_text() == text for name, text in mine.items())
    assert (project.prefix / "bin/envctl").exists() and not (project.prefix / "bin/aa").exists()
    assert (project.folder / ".envctl.busy/notes").exists()
    assert (project.folder / ".envctl.toml.next-steps").exists()


def test_a_failed_first_create_leaves_an_empty_folder_empty(site):
    site.add_wheel("one", "1.0", files={"same.py": "1"})
    site.add_wheel("two", "1.0", files={"same.py": "2"})
    folder = write_tree(site.root / "new", {".keep": ""})
    site.project().envctl(*site.create_arguments("one", "two", "--prefix", folder), status=1)
    assert os.listdir(folder) == [".keep"]


def test_a_store_in_a_folder_of_the_users_takes_nothing_of_theirs(site, project):
    names = ["entries/alice/files/x", "entries/.hidden", "entries/a.txt", "tmp/run/x", "users/bob"]
    names += ["locks/door/key", "locks/readme", "caches/builds/old/x", "users/" + "0" * 32]
    folder = write_tree(site.root / "data/v1", dict.fromkeys(names, "mine"))
    age(folder)
    before = snapshot(folder)
    for words in (["gc", "--keep", "0"], ["verify", "--repair"]):
        project.envctl(*words, ENVCTL_CACHE=folder.parent)
    assert before.items() <= snapshot(folder).items()


def test_gc_does_not_turn_to_another_store_when_the_named_one_is_refused(site, project):
    default = {"XDG_CACHE_HOME": site.root / "xdg"}
    project.envctl("add", "bb", ENVCTL_CACHE="", **default)
    shutil.rmtree(project.prefix)
    with tempfile.TemporaryDirectory() as unsafe:
        os.chmod(unsafe, 0o777)
        said = project.envctl("gc", status=1, ENVCTL_CACHE=unsafe, **default).stderr
    assert "that ENVCTL_CACHE names" in said
    assert list(site.root.glob("xdg/envctl/v1/entries/*"))


@pytest.mark.parametrize(
    "words",
    [
        ["gc", "--prefix", ""],
        ["gc", "--prefix=", "--dry-run"],
        ["create", "--base", ""],
        ["create", "--manifest", " "],
        ["run", "--prefix", "", "true"],
        ["run", "--sandbox", "--write", "", "true"],
        ["export", "requirements", "-o", ""],
        ["mirror", ""],
        ["pack", ""],
        ["unpack", "pack", ""],
        ["stage", "--into", "", "pack"],
    ],
)
def test_an_empty_path_is_a_usage_error(project, words):
    project.envctl(*words, status=2)


def test_a_tilde_that_no_shell_expanded_is_the_home(site, project):
    home = site.root / "home"
    make_wheel(home, "mine", "1.0")
    project.variables.update(HOME=str(home), ENVCTL_CACHE="~/store")
    project.envctl("add", "--prefix=~/env", "~/mine-1.0-py3-none-any.whl")
    project.envctl("run", "--prefix=~/env", "python", "-c", "import mine")
    project.envctl("mirror", "~/mirror")
    assert {"env", "store", "mirror"} <= set(os.listdir(home))
    assert not list(site.root.rglob("~"))


def test_every_rollback_keeps_its_own_unapplied_edits(project):
    project.envctl("add", "bb")
    file = project.folder / "envctl.toml"
    for edit, generation in (("# first", "g1"), ("# second", "g2")):
        file.write_text(file.read_text() + edit)
        project.envctl("rollback", generation)
    saved = [each.read_text() for each in sorted(project.folder.glob("envctl.toml.unapplied*"))]
    assert [text.splitlines()[-1] for text in saved] == ["# first", "# second"]


@pytest.mark.parametrize("name", ["envctl.toml", "envctl.lock"])
def test_a_file_that_changes_during_a_command_is_not_overwritten(site, project, name):
    # An editable build may write its own folder, which here is the project's.
    edit = f"open({name!r}, 'a').write('# pulled')"
    write_tree(project.folder, project_files("mine", code=edit))
    assert "was edited while" in project.envctl("add", "-e", ".", status=1).stderr
    assert (project.folder / name).read_text().endswith("# pulled")


def test_output_goes_through_links_and_pipes(project):
    real = write_tree(project.folder, {"real.txt": "old"}) / "real.txt"
    real.chmod(0o600)
    for link, target in (("link.txt", "real.txt"), ("link.pack", "real.pack")):
        (project.folder / link).symlink_to(target)
    project.envctl("export", "requirements", "-o", "link.txt")
    project.envctl("pack", "link.pack")
    assert "aa==1.0" in real.read_text() and real.stat().st_mode & 0o777 == 0o600
    assert (project.folder / "link.pack").is_symlink() and (project.folder / "real.pack").exists()
    assert "aa==1.0" in project.envctl("export", "requirements", "-o", "/dev/fd/1").stdout
    os.mkfifo(project.folder / "pipe")
    assert "not a regular file" in project.envctl("pack", "pipe", status=1).stderr


def test_a_mirror_keeps_another_file_of_the_same_name(site, project):
    saved = write_tree(site.root / "saved/pypi", {"aa-1.0-py3-none-any.whl": "a colleague's build"})
    assert "had another" in project.envctl("mirror", saved.parent).stderr
    assert (saved / "aa-1.0-py3-none-any.whl.replaced").read_text() == "a colleague's build"


def test_manifest_add_keeps_a_file_that_was_edited(site, project):
    def add(version):
        wheel = make_wheel(site.root / "wheels", "mine", version)
        project.envctl("manifest", "add", "--manifest", "own", wheel)

    add("1.0")
    add("2.0")
    (file,) = project.folder.glob("own/**/*.toml")
    file.write_text(edited := file.read_text() + "# Ask the admins before you change this.\n")
    add("3.0")
    assert file.read_text() == edited
    assert (
        project.envctl("create", "--dry-run", "--manifest", "own", "mine").stdout == "+ mine 3.0\n"
    )


def test_repair_does_not_write_through_a_link_to_a_checkout(site, project):
    checkout = write_tree(site.root / "checkout", {"__init__.py": "VERSION = 'my work'\n"})
    (package,) = project.generation().glob("lib/*/site-packages/aa")
    shutil.rmtree(package)
    package.symlink_to(checkout)
    before = snapshot(checkout)
    project.envctl("verify", "--repair")
    project.envctl("verify")
    assert snapshot(checkout) == before


WAIT = "touch started; while [ ! -e go ]; do sleep .05; done; aa"


@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_gc_spares_the_generation_of_a_shell(site, project, folder):
    project = site.create("aa", name=folder)
    job = subprocess.Popen([ENVCTL, "run", "sh", "-c", WAIT], cwd=project.folder)
    wait_until((project.folder / "started").exists)
    project.envctl("add", "bb")
    said = project.envctl("gc", "--keep", "0", "--ignore-others").stderr
    (project.folder / "go").touch()
    assert job.wait() == 1 and "Keeping g1: process" in said  # `aa` exits with a string.
    assert project.json("gc", "--keep", "0")["generations"] == ["g1"]


@pytest.mark.parametrize(
    "start", ["export PYTHONPATH=x:.envctl/g1/lib", "exec <.envctl/g1/pyvenv.cfg"]
)
def test_gc_spares_a_generation_that_a_host_program_reads(project, start):
    script = f'{start}; exec sh -c "{WAIT}"'
    job = subprocess.Popen(["sh", "-c", script], cwd=project.folder)
    wait_until((project.folder / "started").exists)
    project.envctl("add", "bb")
    removed = project.json("gc", "--keep", "0", "--ignore-others")["generations"]
    (project.folder / "go").touch()
    job.wait()
    assert removed == []


def test_gc_saves_what_was_written_into_a_generation(project):
    write_tree(project.generation(), {"lib/results.txt": "mine", "lib/__pycache__/a.pyc": ""})
    project.envctl("add", "bb")
    assert "g1.saved" in project.envctl("gc", "--keep", "0", "--ignore-others").stderr
    saved = project.prefix / "g1.saved"
    assert snapshot(saved) == {saved / "lib/results.txt": b"mine"}
    assert not (project.prefix / "g1").exists()


def test_an_export_that_fails_leaves_the_old_file(project):
    write_tree(project.folder, {"old.json": "mine"})
    full = 'ulimit -f 0; trap "" XFSZ; exec "$0" export sbom -o old.json'
    project.execute("sh", "-c", full, ENVCTL, status=1)
    assert (project.folder / "old.json").read_text() == "mine"
    project.envctl("export", "requirements", "-o", "envctl.toml", status=1)


class Colleague(Project):
    """A member of the group that owns a project."""

    def __init__(self, root, user, umask):
        self.become = ["setpriv", "--reuid", user, "--regid", 61000, "--clear-groups"]
        self.become += ["sh", "-c", f'umask {umask}; exec "$@"', "sh"]
        home = root / f"home{user}"
        home.mkdir(exist_ok=True)
        os.chown(home, user, 61000)
        super().__init__(root / "project", HOME=home, TMPDIR=home, ENVCTL_MIRROR=root / "mirror")

    def envctl(self, *arguments, **options):
        return self.execute(*self.become, ENVCTL, *arguments, **options)

    def start(self, *arguments):
        command = list(map(str, [*self.become, ENVCTL, *arguments]))
        return subprocess.Popen(command, cwd=self.folder, env=self.variables)


@pytest.fixture
def group(site, project):
    """Two colleagues and their project, in a place that they can reach."""
    stall = "import time; time.sleep(600)"
    add_recipe(site, "slow", project_files("slow", code=stall))
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        os.chown(root, 0, 61000)
        root.chmod(0o750)  # so that the machine's other users do not count as colleagues
        for folder in (site.mirror, site.manifest):
            shutil.copytree(folder, root / folder.name)
        first, second = Colleague(root, 61001, "022"), Colleague(root, 61002, "022")
        os.chown(first.folder, 0, 61000)
        first.folder.chmod(0o2775)
        first.envctl("create", "--base", "/usr/bin/python3", "--manifest", "../manifest", "aa")
        yield first, second


@as_root
def test_gc_keeps_what_a_job_that_hides_itself_may_be_running(group):
    owner, _ = group
    code = """
import ctypes, time
first, end = map(int, open("/proc/self/stat").read().split()[47:49])
ctypes.memset(first, 0, end - first)  # Its arguments, as setproctitle does.
ctypes.CDLL(None).prctl(4, 0)
open("started", "w")
time.sleep(60)
"""
    job = owner.start("run", "python", "-c", code)
    wait_until((owner.folder / "started").exists)
    owner.envctl("add", "bb")
    said = owner.envctl("gc", "--keep", "0").stderr
    job.kill()
    job.wait()
    assert (owner.prefix / "g1").exists() and "of user 61001 may run in it" in said


@as_root
def test_a_colleagues_umask_locks_nobody_out(group):
    owner, _ = group
    Colleague(owner.folder.parent, 61002, "077").envctl("add", "bb")
    owner.envctl("create")
    owner.python("import aa, bb")


@as_root
def test_gc_keeps_what_a_colleague_may_be_running(group):
    owner, colleague = group
    job = colleague.start("run", "sh", "-c", WAIT)
    wait_until((owner.folder / "started").exists)
    owner.envctl("add", "bb")
    said = owner.envctl("gc", "--keep", "0").stderr
    kept = (owner.prefix / "g1").exists()
    owner.envctl("gc", "--keep", "0", "--ignore-others")
    job.kill()
    assert kept and "of user 61002 may run in it" in said
    assert not (owner.prefix / "g1").exists()


@as_root
def test_gc_is_not_stopped_by_a_colleague_who_never_started_the_environment(group):
    owner, colleague = group
    elsewhere = subprocess.Popen([*map(str, colleague.become), "sleep", "60"], cwd="/")
    owner.envctl("add", "bb")
    removed = owner.json("gc", "--keep", "0")["generations"]
    elsewhere.kill()
    assert removed == ["g1"]


@as_root
@pytest.mark.parametrize("mode", [0o2770, 0o775])
def test_a_groups_store_serves_one_members_build_to_the_next(site, group, mode):
    root = group[0].folder.parent
    add_recipe(site, "built", project_files("built"))
    for folder in (site.mirror, site.manifest):
        shutil.copytree(folder, root / folder.name, dirs_exist_ok=True)
    (root / "lab").mkdir()
    os.chown(root / "lab", 0, 61000)
    (root / "lab").chmod(mode)
    said = []
    for user, package in ((61001, "aa"), (61002, "bb")):
        member = Colleague(root, user, "077")
        member.folder = Path(member.variables["HOME"])
        member.variables["ENVCTL_CACHE"] = str(root / "lab/store")
        options = ["--base", "/usr/bin/python3", "--manifest", "../manifest"]
        said.append(member.envctl("create", *options, "built", package).stderr)
        member.python(f"import built, {package}")
        assert not list(member.folder.glob(".cache/**/built*"))
    assert "Building built" in said[0] and "Building" not in said[1]
    is_protected = Path("/proc/sys/fs/protected_hardlinks").read_text().strip() == "1"
    assert ("protected_hardlinks" in said[1]) == is_protected
    shutil.rmtree(root / "home61001/.envctl")
    (root / "home61001").chmod(0o755)
    assert member.json("gc")["entries"]
    assert not list((root / "lab").rglob("aa-1.0.dist-info"))


@as_root
@pytest.mark.parametrize("closed", [False, True])
def test_what_a_colleague_made_or_left_blocks_nobody(group, closed):
    first, second = group
    killed = first.start("add", "slow")
    wait_until(lambda: list(first.folder.parent.glob("home61001/envctl-*/slow")))
    killed.kill()
    killed.wait()
    if closed:  # As envctl 0.1 left its lock.
        subprocess.run(["chmod", "-R", "g-w", first.folder / ".envctl.busy"], check=True)
    (first.folder / "envctl.toml").write_text((first.folder / "envctl.toml").read_text() + "# new")
    second.envctl("create")
    second.envctl("add", "bb")
    first.envctl("add", "cc")
    second.envctl("gc", "--keep", "0", "--ignore-others")
    second.envctl("remove", "aa")
    first.python("import bb, cc")


@as_root
def test_a_leftover_that_cannot_be_removed_blocks_nothing(site, project):
    # A mount point resists removal, as a file does that is open on NFS.
    script = """
    mount -t tmpfs tmpfs .envctl/g1/lib
    "$0" gc --keep 0
    "$0" add cc
    "$0" gc
    """
    project.envctl("add", "bb")
    project.execute("unshare", "-m", "sh", "-ec", script, ENVCTL)
    assert list(project.prefix.glob(".draft-*"))
    project.envctl("gc")
    assert not list(project.prefix.glob(".draft-*"))


def on_tmpfs(project, options, script):
    script = f"mkdir disk; mount -t tmpfs -o {options} tmpfs disk; {script}"
    return project.execute("unshare", "-m", "sh", "-c", script, ENVCTL, status=1).stderr


@as_root
def test_running_out_of_inodes_is_named(site, project):
    site.add_wheel("many", "1.0", files={f"many/{n}.txt": str(n) for n in range(300)})
    assert "no inodes left" in on_tmpfs(project, "nr_inodes=100", '"$0" add many --prefix disk/env')


@as_root
@pytest.mark.parametrize(
    "command",
    [
        '"$0" create --prefix disk/env',
        '"$0" unpack pack disk/env',
        'cp -r .envctl disk/env && "$0" run --prefix disk/env true',
        'TMPDIR=$PWD/disk "$0" stage pack',
        'ENVCTL_CACHE=disk/store "$0" add bb',
    ],
)
def test_a_noexec_folder_is_named(project, command):
    project.envctl("pack", "pack")
    assert "mounted `noexec`" in on_tmpfs(project, "noexec,mode=755", command)


@as_root
def test_jit_caches_avoid_a_noexec_tmpdir(project):
    show = "import os, sys; sys.exit(os.environ['TRITON_CACHE_DIR'])"
    said = on_tmpfs(project, "noexec,mode=755", f'TMPDIR=$PWD/disk "$0" run python -c "{show}"')
    assert "triton" in said and "disk" not in said


@as_root
def test_a_colleague_adds_to_a_mirror_in_the_groups_directory(group):
    first, second = group
    first.envctl("mirror", "saved")
    second.envctl("add", "bb")
    second.envctl("mirror", "saved")
    assert list(second.folder.glob("saved/pypi/bb-*"))
