"""Sources that no manifest has a recipe for."""

from kit import make_wheel
from sources import commit, extension, make_sdist, project_files, within, write_tree


def create(site, *specs, **options):
    # `cxx-compiler` asks for it, and these builds never run it.
    site.add_wheel("ninja", "99")
    project = site.project()
    return project, project.envctl(*site.create_arguments(*specs), **options).stderr


def lock_of(project):
    return (project.folder / "envctl.lock").read_text()


def test_a_pure_sdist_gets_its_build_requirements_and_no_compiler(site):
    make_wheel(site.index, "tool", "2.0")
    make_wheel(site.index, "dep", "1.0")
    files = project_files("pure", needs=["dep"], requires=["tool>=2"], code="import tool")
    make_sdist(site.index, "pure", "1.0", files, needs=["dep"])
    project, _ = create(site, "pure")
    project.python("import pure, dep")
    project.python("import tool", status=1)
    assert "gcc" not in lock_of(project) and str(site.index) not in lock_of(project)


def test_an_sdist_may_import_what_it_does_not_declare(site):
    site.add_wheel("framework", "3.0")
    files = {
        **project_files("kernel", needs=["dep"], static=False, code="import setup"),
        "setup.py": "import framework\nFLAGS = '-march=native'\n",
        "kernel.egg-info/requires.txt": "dep\n\n[more]\nabsent\n",
        "kernel_ops.c": extension("kernel_ops"),
    }
    make_wheel(site.index, "dep", "1.0")
    make_sdist(site.index, "kernel", "1.0", files)
    project, _ = create(site, "framework", "kernel")
    assert project.python("import dep, kernel_ops; print(kernel_ops.answer())") == "42"
    assert '"framework"]' in lock_of(project) and "-march={cpu}" in lock_of(project)


def test_a_folder_whose_backend_alone_knows_its_needs(site):
    site.add_wheel("dep", "1.0")
    files = project_files("mine", "2.5", needs=["dep"], static=False)
    write_tree(site.root / "project", files)
    project, _ = create(site, "mine @ .")
    assert project.python("import mine, dep; print(mine.VERSION)") == "2.5"
    assert 'version = "2.5"' in lock_of(project)
    assert "Building" not in project.envctl("create").stderr


def test_a_wheel_by_its_path(site):
    site.add_wheel("dep", "1.0")
    make_wheel(site.root / "project", "mine", "1.0", requires=["dep"])
    project, _ = create(site, "mine @ ./mine-1.0-py3-none-any.whl")
    project.python("import mine, dep")
    said = project.envctl("create", "yours @ ./mine-1.0-py3-none-any.whl", status=1).stderr
    assert "holds mine, not yours" in said


def test_a_repository_by_its_address(site):
    repository = site.root / "repository"
    first = commit(repository, within("python", project_files("mine")), "v1")
    commit(repository, within("python", project_files("mine", "2.0")))
    project, _ = create(site, f"mine @ git+{repository.as_uri()}@v1#subdirectory=python")
    assert project.python("import mine; print(mine.VERSION)") == "1.0"
    assert first in lock_of(project)


def test_an_editable_folder_is_used_in_place_and_rebuilt_for_native_changes(site):
    files = {**project_files("mine"), "ops.c": extension("ops")}
    folder = write_tree(site.root / "project" / "mine-src", files)
    request = 'packages = ["mine @ ./mine-src"]\neditable = ["mine"]\n'
    write_tree(folder.parent, {"envctl.toml": request})
    project, _ = create(site)

    write_tree(folder, {"mine/__init__.py": "VERSION = 'edited'\n"})
    assert project.python("import mine, ops; print(mine.VERSION, ops.answer())") == "edited 42"
    assert "Building" not in project.envctl("create").stderr
    write_tree(folder, {"ops.c": extension("ops", "43")})
    project.envctl("create")
    assert project.python("import ops; print(ops.answer())") == "43"

    write_tree(folder, {"ops.c": extension("ops", '\n#include "value.inc"\n'), "value.inc": "44"})
    project.envctl("create")
    write_tree(folder, {"value.inc": "45"})
    project.envctl("create")
    assert project.python("import ops; print(ops.answer())") == "45"
    next(folder.glob("*.so")).unlink()
    project.envctl("create")
    assert project.python("import ops; print(ops.answer())") == "45"
    assert "Nothing to do" in project.envctl("create").stderr


def test_places_that_cannot_serve(site):
    write_tree(site.root / "project", {"empty/README": "", **within("x", project_files("mine"))})
    for spec, message in {
        "mine @ ./absent": "does not exist",
        "mine @ ./empty": "neither `pyproject.toml` nor `setup.py`",
        "yours @ ./x": "it is the package mine",
    }.items():
        assert message in create(site, "--offline", spec, status=1)[1]


def test_a_file_url_as_pip_freeze_writes_it(site):
    wheel = make_wheel(site.root / "my wheels", "mine", "1.0+cu121")
    project, _ = create(site, f"mine @ {wheel.as_uri()}#sha256=unused")
    project.python("import mine")


def test_a_locked_record_outlives_its_manifest_entry(site):
    site.add_wheel("kept", "1.0")
    project, _ = create(site, "kept")
    (site.manifest / "kept-1.0.toml").unlink()
    site.add_wheel("kept", "2.0")
    project.envctl("create", "ninja")
    assert project.python("import kept; print(kept.VERSION)") == "1.0"
    assert "did you mean `ninja`" in project.envctl("create", "--offline", "ninaj", status=1).stderr
