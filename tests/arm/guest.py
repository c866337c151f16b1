"""The first process of `tests/arm/run boot`: tries an environment on a kernel with 64 KiB pages.

Debian's linux-source gives such a kernel: start from `tinyconfig`, and turn on ARM64_64K_PAGES, the
PL011 console, virtio-mmio, 9p, proc, tmpfs, futexes, sockets, namespaces, seccomp and Landlock.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVCTL = ROOT / "build/aarch64/bin/envctl"
PROJECT = Path(sys.argv[1]).resolve()
USER = PROJECT.stat().st_uid or 1000
libc = ctypes.CDLL(None, use_errno=True)


def mount(kind, place):
    assert libc.mount(kind, os.fsencode(place), kind, 0, None) == 0, ctypes.get_errno()


def output(*command, **variables):
    variables = {"PATH": "/nonexistent", "HOME": "/run/home", "TMPDIR": "/run", **variables}
    print("+", *command, flush=True)
    options = {"cwd": PROJECT, "env": variables, "user": USER, "stdout": subprocess.PIPE}
    result = subprocess.run(command, text=True, check=False, **options)
    print(result.stdout, end="", flush=True)
    result.check_returncode()
    return result.stdout


mount(b"proc", "/proc")
mount(b"sysfs", "/sys")
mount(b"devtmpfs", "/dev")
mount(b"tmpfs", "/run")
os.mkdir("/run/home")
os.chown("/run/home", USER, 0)
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # Brings loopback up.
time.clock_settime(time.CLOCK_REALTIME, ENVCTL.stat().st_mtime)  # It has no clock chip.
socket.sethostname("localhost")
assert os.sysconf("SC_PAGESIZE") == 65536

python = PROJECT / ".envctl/bin/python"
generation = PROJECT / ".envctl" / (PROJECT / ".envctl/current").read_text().strip()
assert output(python, "-c", "import ssl, sqlite3; print(6 * 7)") == "42\n"
# A native program runs in the launcher's process, and the relocator rewrites its pages.
assert str(generation) in output(ENVCTL, "run", "openssl", "version", "-d")
output(ENVCTL, "check")

# As on a node whose glibc is older than the lock needs.
config = generation / "envctl/loader.conf"
lines = [each for each in config.read_text().splitlines() if "least-glibc" not in each]
Path("/run/loader.conf").write_text("\n".join([lines[0], "least-glibc\t2.39", *lines[1:], ""]))
assert libc.mount(b"/run/loader.conf", bytes(config), None, 4096, None) == 0
maps = "print('envctl/glibc' in open('/proc/self/maps').read())"
assert output(python, "-c", maps) == "True\n"
assert libc.umount(bytes(config)) == 0

confined = """
import os, socket
for attempt in (lambda: os.listdir("/run/home"), lambda: socket.socket().connect(("10.0.0.1", 1))):
    try:
        print(attempt())
    except OSError:
        print("refused")
"""
Path("/run/home/secret").touch()
assert "secret" not in output(ENVCTL, "run", "--sandbox", "python", "-c", confined)

# User-mode qemu has no seccomp, which these need. Those left out need an Arm shell.
for layer in ("base", "store", "launch"):
    output(
        ROOT / f"build/aarch64/tests/test-{layer}",
        "--gtest_brief=1",
        "--gtest_filter=-Process.*:*CondaClient*",
    )

train = ["run", "python", ROOT / "examples/pretrain_gpt.py", "--steps", "10", "--batch", "2"]
group = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"}
assert "step 10 loss" in output(ENVCTL, *train, LOCAL_RANK="0", **group)
print("All passed", flush=True)
libc.reboot(0x4321FEDC)  # Power off.
