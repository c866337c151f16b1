"""Real conda-forge programs do real work, in an environment that has been moved."""

import functools
import http.server
import os
import threading

import pytest
from kit import Project

pytestmark = pytest.mark.full

GIT = """
export GIT_CONFIG_GLOBAL=$PWD/gitconfig
git config --global user.name A; git config --global user.email a@localhost
git config --global protocol.file.allow always
git lfs install >&2
git init -q inner; git -C inner commit -q --allow-empty -m inner
git init -q outer; cd outer
test -f .git/hooks/pre-commit.sample
git lfs track '*.bin' >&2; echo weights > model.bin
git submodule -q add ../inner; git add .; git commit -qm outer; cd ..
git clone -q --recurse-submodules "file://$PWD/outer" copy
git -C copy/inner log --format=%s; cat copy/model.bin; git -C copy lfs ls-files -n
"""

NODE = """
mkdir tool app
echo '{"name": "tool", "version": "1.0.0", "bin": "tool.js"}' > tool/package.json
printf '#!/usr/bin/env node\\nconsole.log(6 * 7)\\n' > tool/tool.js
cd app; echo '{}' > package.json
npm install --offline --no-audit ../tool >&2
npx --offline tool
"""

FFMPEG = """
ffmpeg -v error -f lavfi -i testsrc=d=1:r=5 -vf drawtext=text=x -c:v libx264 out.mp4
ffprobe -v error -show_entries stream=codec_name,nb_frames -of csv=p=0 out.mp4
"""

MPI_PROGRAM = """
#include <mpi.h>
#include <stdio.h>
int main() {
  int size;
  MPI_Init(0, 0);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("%d\\n", size);
  return MPI_Finalize();
}
"""

OPENMM = """
import openmm
system = openmm.System()
system.addParticle(1)
force = openmm.CustomExternalForce("x")
force.addParticle(0)
system.addForce(force)
integrator = openmm.VerletIntegrator(0.01)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("CPU"))
context.setPositions([(0, 0, 0)])
integrator.step(10)
print(context.getState(getPositions=True).getPositions()[0].x < 0)
"""

VISION = """
import torch, torchaudio, torchvision
boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1]])
jpeg = torchvision.io.encode_jpeg(torch.zeros(3, 8, 8, dtype=torch.uint8))
filtered = torchaudio.functional.lowpass_biquad(torch.ones(1, 80), 8000, 100)
kept = torchvision.ops.nms(boxes, torch.tensor([0.1, 0.9]), 0.5)
print(kept.tolist(), len(torchvision.io.decode_jpeg(jpeg)), filtered.numel())
"""


@pytest.fixture
def moved(real_project):
    def create(*arguments):
        project = real_project("conda")
        project.envctl("create", "--no-bytecode", *arguments)
        assert not [path for path in project.prefix.rglob("*") if path.is_symlink()]
        folder = project.folder.rename(f"{project.folder}-moved")
        return Project(folder, HOME=folder, ENVCTL_CACHE=project.variables["ENVCTL_CACHE"])

    return create


def shell(project, script):
    return project.envctl("run", "sh", "-ec", script).stdout.split()


def test_node_installs_and_runs_a_package(moved):
    project = moved("conda::nodejs")
    assert shell(project, NODE) == ["42"]
    assert project.execute(project.prefix / "bin/npm", "-v", PATH="").stdout[0].isdigit()


def test_ffmpeg_encodes(moved):
    assert shell(moved("conda::ffmpeg"), FFMPEG) == ["h264,5"]


def test_git_clones_submodules_and_large_files(moved):
    project = moved("conda::git", "conda::git-lfs")
    assert shell(project, GIT) == ["inner", "weights", "model.bin"]

    project.envctl("run", "git", "-C", "inner", "update-server-info")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}/inner/.git"
        git = ["run", "git", "-c", "http.proxy=", "ls-remote"]
        assert "HEAD" in project.envctl(*git, f"http://{address}").stdout
        # The server speaks no TLS, so the helper gets as far as the handshake.
        refusal = project.envctl(*git, f"https://{address}", status=128).stderr
        server.shutdown()
    assert "TLS connect error" in refusal or "SSL routines" in refusal


def test_openmpi_runs_python_and_what_mpicc_built(moved):
    project = moved("conda::openmpi", "mpi4py")
    mpirun = "mpirun --oversubscribe -n 2" + (" --allow-run-as-root" if os.getuid() == 0 else "")
    code = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))"
    assert "".join(shell(project, f"{mpirun} python -c '{code}'")) == "22"
    (project.folder / "size.c").write_text(MPI_PROGRAM)
    assert shell(project, f"mpicc size.c -o size; {mpirun} ./size") == ["2", "2"]


def test_openmm_finds_its_plugins(moved):
    assert moved("conda::openmm").python(OPENMM) == "True"


def test_torchs_companions_work_beside_the_cpu_profile(moved):
    project = moved("--profile", "cpu", "conda::torchvision", "conda::torchaudio")
    assert project.python(VISION) == "[1] 3 80"
