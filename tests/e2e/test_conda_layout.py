"""What conda does as it installs, on tiny packages: build prefixes, scripts and their links."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile

import pytest
from kit import Project

BUILD_PREFIX = "/build/" + "placehold_" * 24

# Prints its argv[0], each file named, or else the folders that it and its plugin were built for.
PROGRAM = f"""
#include <dlfcn.h>
#include <stdio.h>
const char* volatile folders = "{BUILD_PREFIX}/a:{BUILD_PREFIX}/b";
int main(int count, char** words) {{
  char line[999];
  if (count == 1) {{
    char* seen = dlsym(dlopen("libplugin.so.1", RTLD_NOW), "seen");
    printf("%s %s %s\\n", words[0], folders, seen);
  }}
  for (int i = 1; i < count; ++i) {{
    for (FILE* file = fopen(words[i], "r"); fgets(line, 999, file);) fputs(line, stdout);
  }}
}}
"""
PLUGIN = f"""
#include <stdio.h>
char seen[999];
const char* volatile folder = "{BUILD_PREFIX}/plugins";
__attribute__((constructor)) void start() {{ sprintf(seen, "%s", folder); }}
"""


def compile_c(folder, source, *options):
    command = ["cc", "-xc", "-", "-o", folder / "out", *options]
    subprocess.run(command, input=source, text=True, check=True)
    return (folder / "out").read_bytes()


def add_conda(site, name, files, links=None):
    """Puts a conda package in the mirror, and its record in the manifest."""
    members = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
    paths = [
        {
            "_path": path,
            "prefix_placeholder": BUILD_PREFIX,
            "file_mode": "binary" if b"\0" in data else "text",
        }
        for path, data in members.items()
        if BUILD_PREFIX.encode() in data
    ]
    members["info/paths.json"] = json.dumps({"paths": paths}).encode()
    members["info/index.json"] = b"{}"
    arch = platform.machine()
    folder = "conda-forge" if arch == "x86_64" else f"conda-forge/linux-{arch}"
    file = site.mirror / folder / f"{name}-1-0.tar.bz2"
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w:bz2") as archive:
        for path, data in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            member.mode = 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644
            archive.addfile(member, io.BytesIO(data))
        for path, target in (links or {}).items():
            member = tarfile.TarInfo(path)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    (site.manifest / f"{name}.toml").write_text(
        f'[[package]]\nname = "{name}"\nversion = "1"\nbuild = "0"\nsource = "conda-forge"\n'
        f'file = "{file.name}"\nsha256 = "{hashlib.sha256(file.read_bytes()).hexdigest()}"\n'
        f'size = {file.stat().st_size}\narch = "{arch}"\n'
    )


def move(project, name):
    moved = Project(project.folder.rename(project.folder.with_name(name)))
    moved.variables = project.variables
    return moved


def output(project, program, *arguments, **variables):
    return project.execute(project.prefix / "bin" / program, *arguments, **variables).stdout.split()


@pytest.fixture
def install(site):
    """Makes an environment of the program above and these files, and moves it."""

    def create(files=None, links=None):
        binaries = {
            "bin/show": compile_c(site.root, PROGRAM, "-ldl"),
            "lib/libplugin.so.1": compile_c(site.root, PLUGIN, "-shared", "-fPIC"),
        }
        add_conda(site, "demo", {**binaries, **(files or {})}, links)
        return move(site.create("conda::demo"), "moved")

    return create


def test_binaries_have_the_present_prefix_before_their_constructors_run(install):
    project = install()
    root = project.generation()
    assert output(project, "show")[1:] == [f"{root}/a:{root}/b", f"{root}/plugins"]
    assert bytes(project.folder.parent) not in (root / "programs/show").read_bytes()


@pytest.mark.parametrize("name", ["a b:c", "x" * 250], ids=["split", "long"])
def test_an_awkward_path_is_given_through_a_link(install, name):
    project = move(install({"plugins/list": "found"}), name)
    assert output(project, "show", output(project, "show")[-1] + "/list") == ["found"]


def test_texts_are_read_with_the_present_prefix_and_copies_of_them_are_not(install):
    project = install({"etc/demo.conf": f"{BUILD_PREFIX}/share"})
    file = project.generation() / "etc/demo.conf"
    assert output(project, "show", file) == [f"{project.generation()}/share"]
    (project.folder / "demo.conf").hardlink_to(file)
    assert output(project, "show", "demo.conf") == ["/nonexistent/envctl/share"]


def test_a_shell_script_has_the_prefix_and_its_own_name_and_passes_no_preload_on(install):
    script = f'#!/bin/sh\n. {BUILD_PREFIX}/etc/vars\necho "$0" $DATA\n'
    script += "printenv LD_PRELOAD; grep -c relocator /proc/self/maps; true\n"
    project = install({"bin/demo-config": script, "etc/vars": f"DATA={BUILD_PREFIX}/data"})
    root = project.generation()
    start = [f"{root}/bin/demo-config", f"{root}/data"]
    assert output(project, "demo-config") == [*start, "0"]
    assert output(project, "demo-config", LD_PRELOAD="libm.so.6") == [*start, "libm.so.6", "0"]


def test_a_script_that_is_meant_to_be_sourced_stays_text(install):
    project = install({"bin/setup.sh": f"#!/bin/sh\n# {BUILD_PREFIX}\nMODE=on\n"})
    assert project.envctl("run", "bash", "-c", ". setup.sh; echo $MODE").stdout == "on\n"


def test_scripts_find_their_interpreter_and_their_real_folder(install):
    files = {
        "lib/tool/cli.sh": '#!/usr/bin/env sh\ncat "$(dirname "$0")/data"\n',
        "lib/tool/data": "beside",
        "libexec/helper": f"#!{BUILD_PREFIX}/bin/show\nhelped\n",
        "bin/set": f"#!/usr/bin/env -S MODE=on sh\necho $MODE # {BUILD_PREFIX}\n",
        "bin/plain": "#!/usr/bin/env show\nplain\n",
    }
    project = install(files, {"bin/tool": "../lib/tool/cli.sh"})
    assert output(project, "tool") == ["beside"]
    assert output(project, "set") == ["on"]
    assert output(project, "plain")[-1] == "plain"
    assert project.execute(project.generation() / "libexec/helper").stdout.endswith("helped\n")


def test_a_missing_interpreter_is_named(install):
    project = install({"bin/old": f"#!{BUILD_PREFIX}/bin/no-such-shell\n"})
    assert "needs `no-such-shell`" in project.envctl("run", "old", status=127).stderr


def test_a_link_in_another_folder_keeps_its_name(install):
    project = install(links={"libexec/show-more": "../bin/show"})
    name = project.execute(project.generation() / "libexec/show-more").stdout.split()[0]
    assert name.endswith("/show-more")


def test_the_hosts_linker_finds_a_library_in_lib(install):
    project = install(links={"lib/libplugin.so": "libplugin.so.1"})
    lib = project.generation() / "lib"
    source = "extern char seen[]; int main() { return *seen != '/'; }"
    compile_c(project.folder, source, f"-L{lib}", "-lplugin", f"-Wl,-rpath,{lib}")
    project.execute("./out")


def test_python_sources_follow_each_move(install):
    project = install({"site-packages/where.py": f"HOME = '{BUILD_PREFIX}'\n"})
    for name in ("second", "third"):
        project = move(project, name)
        assert project.python("import where; print(where.HOME)") == str(project.generation())


def test_an_activation_script_finds_its_files(install):
    script = f"if [ -f {BUILD_PREFIX}/bin/show ]; then export FOUND={BUILD_PREFIX}/bin; fi\n"
    project = install({"etc/conda/activate.d/demo.sh": script})
    assert project.envctl("run", "printenv", "FOUND").stdout == f"{project.generation()}/bin\n"


def test_what_a_post_link_script_makes_is_relocatable_and_spares_the_store(install, site):
    script = 'mkdir "$PREFIX/var"; show > "$PREFIX/var/cache"; ln -s cache "$PREFIX/var/link"\n'
    script += 'for f in "$PREFIX"/etc/l*; do chmod u+w "$f"; echo "$PKG_NAME" >> "$f"; done\n'
    project = install({"bin/.demo-post-link.sh": script, "etc/list": "first\n"})
    root = project.generation()
    assert output(project, "show", root / "var/link")[2] == f"{root}/plugins"
    assert not (root / "var/link").is_symlink()
    assert (root / "etc/list").read_text() == "first\ndemo\n"
    assert [path.read_text() for path in site.cache.rglob("etc/list")] == ["first\n"]
    (root / "var/cache").unlink()
    assert "var/cache" in str(project.envctl("verify", status=1))
    project.envctl("verify", "--repair")
    assert output(project, "show", root / "var/cache")[2] == f"{root}/plugins"


def test_a_failed_post_link_script_is_a_fault(site):
    add_conda(site, "demo", {"bin/.demo-post-link.sh": "echo no luck; exit 3"})
    errors = site.project().envctl(*site.create_arguments("conda::demo"), status=1).stderr
    assert "post-link script of demo" in errors and "no luck" in errors


def test_a_program_finds_its_arguments_end_to_end_as_when_it_sets_its_title(site):
    source = """
    #include <stdio.h>
    #include <string.h>
    int main(int argc, char** argv, char** envp) {
      for (int i = 1; i < argc; ++i) printf("%d", argv[i] == argv[i - 1] + strlen(argv[i - 1]) + 1);
      printf("%d", envp[0] == argv[argc - 1] + strlen(argv[argc - 1]) + 1);
    }
    """
    add_conda(site, "demo", {"bin/demo": compile_c(site.root, source)})
    assert output(site.create("conda::demo"), "demo", "a", "", "long " * 20) == ["1111"]
