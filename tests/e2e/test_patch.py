"""Edits to installed packages, as patches that the project keeps."""

import random
import shutil
import sys
from pathlib import Path

import pytest
from kit import make_wheel

CODE = "".join(f"LINE{n} = {n}\n" for n in range(30))


@pytest.fixture
def site(site):
    files = {"aa/__init__.py": CODE, "aa/old.py": "OLD = 1", "aa/dos.py": "A = 1\r\nB = 2\r\n"}
    site.add_wheel("aa", "1.0", files=files)
    site.add_wheel("aa", "2.0", files={**files, "aa/__init__.py": "NEW = 1\n" * 5 + CODE})
    site.add_wheel("aa", "3.0", files={**files, "aa/__init__.py": "OTHER = 1\n"})
    site.add_wheel("bb", "1.0")
    return site


def edit(project, old="LINE15 = 15", new="LINE15 = 'mine'"):
    folder = Path(project.envctl("patch", "aa").stdout.rstrip("\n"), "aa")
    file = folder / "__init__.py"
    assert file.stat().st_nlink == 1 and file.stat().st_mode & 0o200
    file.write_text(file.read_text().replace(old, new))
    return folder


def value(project, prefix=".envctl"):
    code = "import aa; print(aa.LINE15)"
    return project.execute(f"{prefix}/bin/python", "-c", code).stdout.strip()


def test_a_saved_edit_lasts_and_travels_and_reaches_no_other_project(either_python):
    project, other = either_python("project", "aa==1.0"), either_python("other", "aa==1.0")
    folder = edit(project)
    (folder / "old.py").unlink()
    (folder / "more").mkdir()
    (folder / "more/__init__.py").write_text("")
    (folder / ".__init__.py.swp").write_bytes(bytes(9))
    (folder / "dos.py").write_bytes(b"A = 1\r\nB = 3")
    assert (value(project), value(other)) == ("mine", "15")
    project.envctl("patch", "--save", "aa")
    project.envctl("add", "bb", "aa==2.0")
    project.envctl("verify")
    assert "(patched)" in project.envctl("list", "aa").stdout
    project.envctl("pack", "env.tar.zst")
    project.envctl("unpack", "env.tar.zst", "unpacked")
    clone = either_python("clone")
    ignored = shutil.ignore_patterns(".envctl", "unpacked")
    shutil.copytree(project.folder, clone.folder, ignore=ignored, dirs_exist_ok=True)
    clone.envctl("create", "--locked")
    assert value(project) == value(project, "unpacked") == value(clone) == "mine"
    clone.python("import aa.more, aa.dos; assert aa.dos.B == 3")
    clone.python("import aa.old", status=1)


def test_unsaved_edits_are_never_lost(site):
    project = site.create("aa==1.0")
    edit(project)
    for command in (["add", "bb"], ["pack", "env.tar.zst"]):
        assert "patch --save aa" in project.envctl(*command, status=1).stderr
    project.envctl("create")
    project.envctl("verify", "--repair")
    assert value(project) == "mine"
    project.envctl("patch", "--drop", "aa")
    assert value(project) == "15"


def test_a_patch_that_no_longer_applies_stops_the_update(site):
    project = site.create("aa==1.0")
    edit(project)
    project.envctl("patch", "--save", "aa")
    lock = (project.folder / "envctl.lock").read_text()
    assert "does not apply to aa 3.0" in project.envctl("add", "aa==3.0", status=1).stderr
    assert value(project) == "mine" and (project.folder / "envctl.lock").read_text() == lock
    project.envctl("patch", "--drop", "aa")
    project.envctl("add", "aa==3.0")
    assert (project.folder / "patches/aa.patch").exists()


def test_the_patch_file_is_the_truth_and_goes_back_with_a_rollback(site):
    project = site.create("aa==1.0")
    edit(project)
    project.envctl("patch", "--save", "aa")
    edit(project, "LINE2 = 2", "LINE2 = 'too'")
    project.envctl("patch", "--save", "aa")
    file = project.folder / "patches/aa.patch"
    text = file.read_text()
    assert "'mine'" in text and "'too'" in text
    file.write_bytes(("\ufeff" + text.replace("mine", "hand").replace("\n", "\r\n")).encode())
    assert "a patch has changed" in project.envctl("lock", "--check", status=1).stderr
    project.envctl("create")
    assert value(project) == "hand"
    project.envctl("rollback")
    assert file.read_text() == text and "hand" in Path(f"{file}.unapplied").read_text()
    for broken in (text[:-30], "", text.replace("/aa/", "/../../")):
        file.write_text(broken)
        assert "patches/aa.patch" in project.envctl("create", status=1).stderr


def test_only_edits_that_no_patch_holds_are_warned_of_and_kept(site):
    project = site.create("aa==1.0")
    edit(project)
    project.envctl("patch", "--save", "aa")
    edit(project, "LINE2 = 2", "LINE2 = 'too'")
    project.envctl("patch", "--save", "aa")
    saved = project.generation().name
    project.envctl("rollback")
    project.envctl("rollback", saved)
    (copy,) = (project.folder / "patches").glob("*.unapplied*")
    assert "'too'" not in copy.read_text()
    edit(project, "LINE3 = 3", "LINE3 = 'unsaved'")
    assert "aa has edits that are not saved" in project.envctl("rollback").stderr
    project.envctl("add", "bb")
    project.envctl("gc", "--keep", "0")
    (kept,) = project.folder.glob(".envctl/*.saved/**/*.py")
    assert "'unsaved'" in kept.read_text()


def test_no_other_release_is_sought_for_a_patch_that_breaks_its_package(site):
    project = site.create("aa<3")
    edit(project, new="LINE15 = (")
    said = project.envctl("patch", "--save", "aa", status=1).stderr
    assert "its patch may be the cause" in said and "Looking for" not in said


def test_any_edit_comes_back_as_it_was_saved(site):
    choose = random.Random(0)

    def text():
        pieces = ["a\n", "b\n", "\n", "--- x\n", "+++ y\n", "@@ z\n", "c\r\n", "\\ é\n", "end"]
        return "".join(choose.choices(pieces, k=choose.randrange(25))).encode()

    files = {f"cc/f {n}.txt": text() for n in range(60)}
    project = site.create(make_wheel(site.root, "cc", "1.0", files))
    folder = Path(project.envctl("patch", "cc").stdout.strip())
    edited = {name: text() for name in files}
    for name, content in edited.items():
        (folder / name).write_bytes(content)
    project.envctl("patch", "--save", "cc")
    saved = next(project.generation().glob("lib/python*/site-packages"))
    assert saved != folder and {name: (saved / name).read_bytes() for name in files} == edited


def test_a_changed_layout_rule_is_applied_by_create(site):
    project = site.create("aa==1.0", make_wheel(site.root, "cc", "1.0"))
    for word in ("one", "two"):
        (site.manifest / "rule.toml").write_text(
            f'[[rule]]\nmatch = ["aa"]\nlayout.variables.A = "{word}"\n'
            f'[[rule]]\nmatch = ["cc"]\nlayout.variables.C = "{word}"\n'
        )
        project.envctl("create")
        assert project.envctl("run", "sh", "-c", "echo $A $C").stdout == f"{word} {word}\n"
    assert "Nothing to do" in project.envctl("create").stderr


def test_a_rollback_undoes_a_saved_patch_and_named_environments_follow(site):
    project = site.create("aa==1.0")
    project.envctl("create", "--env", "dev", "bb")
    folder = edit(project)
    (folder.parent / "helper.py").write_text("")
    project.envctl("patch", "--save", "aa")
    assert not (folder / "__init__.py").stat().st_mode & 0o200
    project.python("import helper")
    project.envctl("create", "--locked", "--env", "dev")
    assert value(project, ".envctl/envs/dev") == "mine"
    project.envctl("patch", "--drop", "aa", "--env", "dev")
    assert (value(project), value(project, ".envctl/envs/dev")) == ("mine", "15")
    project.envctl("rollback")
    assert value(project) == "15"


def test_files_added_to_a_namespace_or_with_a_leading_dot_are_saved(site):
    site.add_wheel("cc", "1.0", files={"space/cc/__init__.py": ""})
    project = site.project("spaced")
    project.envctl("create", "--base", sys.executable, "--manifest", site.manifest, "cc")
    folder = Path(project.envctl("patch", "cc").stdout.strip(), "space")
    for name in ("mine.py", "cc/.settings"):
        (folder / name).write_text("X = 1\n")
    project.envctl("patch", "--save", "cc")
    code = "import space.mine, space.cc as c; print(open(c.__path__[0] + '/.settings').read())"
    assert project.python(code) == "X = 1"


def test_a_patch_stays_where_the_project_keeps_it_and_a_stale_pack_says_so(site):
    project = site.project("moved")
    project.envctl("create", "--base", sys.executable, "--manifest", site.manifest, "aa==1.0")
    edit(project)
    project.envctl("patch", "--save", "aa")
    file, own = project.folder / "envctl.toml", project.folder / "my.diff"
    (project.folder / "patches/aa.patch").rename(own)
    file.write_text(file.read_text().replace("patches/aa.patch", "my.diff") + 'typo = "my.diff"\n')
    edit(project, "'mine'", "'second'")
    assert "no package is named typo" in project.envctl("patch", "--save", "aa").stderr
    assert "out of date" not in project.envctl("pack", site.root / "pack").stderr
    own.write_text(own.read_text().replace("second", "third"))
    assert "a patch has changed" in project.envctl("pack", site.root / "pack").stderr
