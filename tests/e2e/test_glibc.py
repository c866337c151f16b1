"""The real `cpu` profile in a root that holds only glibc 2.17, read-only and under another uid."""

import shutil
import subprocess

import pytest
from kit import EXAMPLE, losses

pytestmark = pytest.mark.real

# Stands for a site's libnss_sss.
NSS_MODULE = b"""
#include <pwd.h>
int _nss_site_getpwuid_r(uid_t uid, struct passwd* out, char* buffer, size_t size, int* error) {
  *out = (struct passwd){"from-ldap", "x", uid, uid, "", "/tmp", "/bin/sh"};
  return 1;
}
"""

SERVICES = """
import ctypes, getpass, locale, os, socket
libc = ctypes.CDLL(None)
libc.iconv_open.restype = ctypes.c_ssize_t
version = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
print(version, getpass.getuser(), socket.gethostbyname("node7"))
print(locale.setlocale(locale.LC_ALL, ""), locale.setlocale(locale.LC_ALL, "en_US.UTF-8"))
print(libc.iconv_open(b"UTF-8", b"SHIFT_JIS") != -1, {"LOCPATH", "GCONV_PATH"} & set(os.environ))
libc.execvp(b"python", (ctypes.c_char_p * 4)(b"python", b"-c", b"print('found')"))
"""


@pytest.fixture(scope="module")
def old_host(cpu, real_project, tmp_path_factory):
    """The start of a command line that runs the rest on the old host."""
    probe = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "true"]
    if not shutil.which("bwrap") or subprocess.run(probe, check=False).returncode != 0:
        pytest.skip("needs bubblewrap and user namespaces")
    sysroot = real_project("sysroot")
    sysroot.envctl("create", "--profile", "cpu", "conda::sysroot_linux-64 2.17")
    (libraries,) = sysroot.generation().glob("*/sysroot/lib64")

    etc = tmp_path_factory.mktemp("etc")
    (etc / "nsswitch.conf").write_text("passwd: files site\nhosts: files\n")
    (etc / "hosts").write_text("127.0.0.1 localhost\n127.0.0.7 node7\n")
    modules = tmp_path_factory.mktemp("modules")
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", modules / "libnss_site.so.2"]
    subprocess.run(command, input=NSS_MODULE, check=True)

    words = (
        "bwrap --unshare-user --uid 4242 --gid 4242 --unshare-uts --hostname localhost --clearenv"
    )
    words += " --proc /proc --dev /dev --tmpfs /tmp --chdir /tmp"
    mounts = {
        "/lib64": libraries,
        "/usr/lib64": modules,
        "/etc": etc,
        "/env": cpu.prefix,
        "/train.py": EXAMPLE,
    }
    return words.split() + [w for at, path in mounts.items() for w in ("--ro-bind", path, at)]


def test_training(cpu, old_host):
    result = cpu.execute(*old_host, "/env/bin/torchrun", "--nproc-per-node", "2", "/train.py")
    first, *_, last = losses(result.stdout)
    assert last < first / 2


def test_names_locales_iconv_and_path(cpu, old_host):
    command = ["--setenv", "LANG", "de_DE.UTF-8", "/env/bin/python", "-uc", SERVICES]
    assert cpu.execute(*old_host, *command).stdout.splitlines() == [
        "2.39 from-ldap 127.0.0.7",
        "de_DE.UTF-8 en_US.UTF-8",
        "True set()",
        "found",
    ]


def test_a_host_that_is_new_enough_keeps_its_own(cpu):
    maps = cpu.python("print(open('/proc/self/maps').read())")
    assert "libc.so" in maps
    assert "envctl/glibc" not in maps
