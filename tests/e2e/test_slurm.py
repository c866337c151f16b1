"""Jobs on a real Slurm cluster of two nodes; scripts/with-slurm describes it."""

import json
import os
import shutil

import pytest
from kit import ENVCTL, EXAMPLE, ROOT, losses
from sources import add_recipe, project_files

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"),
    reason="needs root and Debian's Slurm",
)

# envctl and the pack are on the first node's disk alone, and the jobs are an ordinary user's.
SESSION = """
cp -r "$0/bin" "$0/libexec" "$@" /mnt/head
chown -R nobody /mnt/head
cd /mnt/head
exec setpriv --reuid nobody --regid nogroup --clear-groups env -i SLURM_CONF="$SLURM_CONF" \
  PATH=/mnt/head/bin:/usr/bin:/bin TMPDIR=/mnt/local bash -eu
"""


def on_cluster(project, script, *files, **variables):
    command = [ROOT / "scripts/with-slurm", "bash", "-ec", SESSION, ENVCTL.parents[1], *files]
    return project.execute(*command, stdin=f"{{\n{script}\n}} </dev/null", **variables)


@pytest.fixture
def packed(site):
    site.add_wheel("known", "1.0")
    project = site.project()
    # The tests' own Python may lie in a home folder that the jobs' user cannot enter.
    project.envctl("create", "--base", "/usr/bin/python3", "--manifest", site.manifest, "known")
    project.envctl("pack", "pack")
    return project


def test_racing_jobs_stage_once_a_node_and_later_ones_send_nothing(packed):
    script = """
    job='p=$(envctl stage pack) && srun --chdir=/ $p/bin/python -c "import known; print(42)"'
    for log in a b; do sbatch -Q --wait -N2 -n4 -o $log.log --wrap "$job" & done; wait
    cat a.log b.log; salloc -Q -N2 envctl stage pack 2>&1
    find /mnt/n1 /mnt/n2 -name current -o -name 'envctl-landing*'
    """
    lines = on_cluster(packed, script, "pack").stdout.splitlines()
    assert lines.count("42") == 8
    assert sum(int(each.split()[2]) for each in lines if each.startswith("Unpacked on")) == 2
    already, prefix, *found = lines[-4:]
    assert already == "Every node has the pack already"
    assert found == [prefix.replace("local", node, 1) + "/current" for node in ("n1", "n2")]


@pytest.mark.parametrize(
    "job",
    [
        "sbatch -Q --wait -N1 : -N1 job.sh",
        "salloc -Q -N2 env SLURM_EXACT=1 sh job.sh",
        "salloc -Q -N1 : -N1 sh job.sh",
        "salloc -Q -N1 : -N1 srun sh job.sh",
        "script -qec 'srun -N2 --pty sh job.sh' /dev/null",
        "script -qec 'srun -N1 --pty sh job.sh : -N1 true' /dev/null",
    ],
)
def test_every_node_is_staged_whatever_shape_the_job_has(packed, job):
    # n2 can read neither the script nor the pack.
    script = f"""
    printf '#!/bin/sh\\nenvctl stage pack >log 2>&1' >job.sh; {job} >&2 || true; cat log >&2
    find /mnt/n1 /mnt/n2 -name current -o -name 'envctl-landing*'
    """
    result = on_cluster(packed, script, "pack")
    assert [line[5:7] for line in result.stdout.splitlines()] == ["n1", "n2"], result.stderr


@pytest.mark.full
def test_a_later_job_gets_the_jit_caches_on_every_node(packed):
    script = """
    echo '#!/bin/sh' >job.sh; cat >>job.sh <<'END'
    p=$(envctl stage pack --jit-cache jit)
    $p/bin/python -c 'import os; os.system("mkdir -p $TRITON_CACHE_DIR; touch $TRITON_CACHE_DIR/k")'
    envctl jit-cache save --prefix $p jit
END
    sbatch -Q --wait -N1 -w n1 job.sh; sbatch -Q --wait -N2 job.sh
    find /mnt/n2 -name k -print -delete
    sbatch -Q --wait -N2 --wrap 'envctl jit-cache load --prefix "$(envctl stage pack)" jit'
    find /mnt/n2 -name k
    """
    result = on_cluster(packed, script, "pack")
    assert result.stdout.count("/triton/k\n") == 2, result.stderr


def test_a_node_with_too_little_room_is_named_and_nothing_is_left(site):
    site.add_wheel("big", "1.0", files={"big.txt": bytes(150 << 20)})
    project = site.create("big")
    project.envctl("pack", "pack")
    script = "salloc -Q -N2 envctl stage pack || find /mnt/n1 /mnt/n2 -mindepth 1"
    result = on_cluster(project, script, "pack", CLUSTER_DISK="140m")
    assert "cannot stage on n2: the pack needs space for" in result.stderr
    assert result.stdout == ""


def test_a_directory_that_the_nodes_share_is_named_as_the_cause(packed):
    # The cluster gives each node its own /mnt/local, but /mnt/n1 is the same on both.
    script = "salloc -Q -N2 envctl stage --into /mnt/n1 pack || find /mnt/n1 -mindepth 1"
    result = on_cluster(packed, script, "pack")
    assert "`/mnt/n1` is shared with another node" in result.stderr
    assert result.stdout == ""


def test_probes_of_several_nodes_merge(packed):
    script = "mkdir /mnt/n1/e /mnt/n2/e; for n in n1 n2; do cp -r bin libexec /mnt/$n/e; done\n"
    targets = on_cluster(packed, script + "srun -N2 --chdir=/ /mnt/local/e/bin/envctl probe").stdout
    assert targets.count("[[node]]") == 2
    (packed.folder / "nodes.toml").write_text(targets)
    packed.envctl("check", "--target", "nodes.toml")


@pytest.mark.full
def test_the_example_trains_across_both_nodes(cpu, tmp_path):
    cpu.envctl("pack", tmp_path / "pack")
    script = """
    cp pretrain_gpt.py /mnt/n1; cp pretrain_gpt.py /mnt/n2
    sbatch -Q --wait -o log torchrun.sbatch pack /mnt/local/pretrain_gpt.py || true; cat log
    """
    files = [tmp_path / "pack", EXAMPLE, ROOT / "examples/torchrun.sbatch"]
    log = on_cluster(cpu, script, *files).stdout
    assert "world size 2" in log, log
    first, *_, last = losses(log)
    assert last < first / 2


@pytest.mark.full
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_both_nodes_train_from_an_image_also_after_they_were_killed(cpu, tmp_path, user):
    """Where only root may use FUSE, the other user's nodes unpack."""
    cpu.envctl("pack", tmp_path / "env.sqsh")
    script = """
    job=$(sbatch --parsable -o first torchrun.sbatch env.sqsh pretrain_gpt.py --steps 100000)
    until grep -qs loss first; do sleep 0.2; squeue -h -j $job | grep -q . || exit 1; done
    pkill -9 -f 'env[.]sqsh|pretrain_gp[t]'; scancel $job; echo "killed: $(mounts)"
    sbatch -Q --wait -o log torchrun.sbatch env.sqsh pretrain_gpt.py || true; cat log
    echo "ended: $(mounts)"
    """
    mounts = "mounts() { srun -N2 grep -c /images/ /proc/mounts 2>/dev/null | xargs; }"
    session = SHARED_SESSION.replace("nobody", user).replace(
        "nogroup", user.replace("body", "group")
    )
    files = [tmp_path / "env.sqsh", EXAMPLE, ROOT / "examples/torchrun.sbatch"]
    command = [ROOT / "scripts/with-slurm", "bash", "-ec", session, ENVCTL.parents[1], *files]
    log = cpu.execute(*command, stdin=f"{{\n{mounts}\n{script}\n}} </dev/null").stdout
    assert "world size 2" in log and "ended: 0 0" in log, log
    assert user != "root" or "killed: 1 1" in log
    first, *_, last = losses(log)
    assert last < first / 2


# Unlike SESSION's, this folder is on both nodes, as a home directory is.
SHARED_SESSION = SESSION.replace("/mnt/head", "/mnt/shared").replace(
    "cp -r", "mkdir /mnt/shared\ncp -r"
)


def in_shared_home(site, script, *files):
    command = [ROOT / "scripts/with-slurm", "bash", "-ec", SHARED_SESSION, ENVCTL.parents[1]]
    settings = "export HOME=$PWD ENVCTL_MIRROR=$PWD/mirror; mkdir p; cd p"
    stdin = f"{{\n{settings}\n{script}\n}} </dev/null"
    return site.project().execute(*command, site.mirror, site.manifest, *files, stdin=stdin)


def test_srun_sends_builds_to_a_compute_node(site):
    # Each node has its own /mnt/local, where the build works.
    note = "print('built in', os.stat('/mnt/local').st_ino)"
    add_recipe(site, "far", project_files("far", code=note))
    add_recipe(site, "bad", project_files("bad", code="raise ValueError('broken source')"))
    script = """
    envctl create --base /usr/bin/python3 --manifest ../manifest --srun '-w n2 -c 2' far
    envctl run python -c 'import far'
    grep -h "built in $(stat -c %i /mnt/n2)" ../.cache/envctl/v1/caches/logs/*
    envctl add --srun '' bad || echo refused
    """
    result = in_shared_home(site, script)
    assert result.stdout.split()[-1] == "refused"
    assert "broken source" in result.stderr and "the build job ended" in result.stderr


@pytest.mark.real
@pytest.mark.full
def test_selftest_spans_a_job(site, cpu):
    cpu.envctl("pack", site.root / "cpu.tar.zst")
    script = """
    envctl unpack ../cpu.tar.zst env
    salloc -Q -N2 envctl selftest --prefix env --json all-reduce; printf '\\f'
    salloc -Q -N1 : -N1 envctl selftest --prefix env --json all-reduce
    """
    result = in_shared_home(site, script, site.root / "cpu.tar.zst")
    plain, heterogeneous = map(json.loads, result.stdout.split("\f"))
    for report in (plain, heterogeneous):
        assert sorted(node["name"] for node in report["nodes"]) == ["n1", "n2"]
        assert report["tests"][0]["detail"].startswith("2 ranks, gloo")


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Debian's Open MPI")
@pytest.mark.full
def test_the_sites_mpi_runs_mpi4py_across_both_nodes(site, real_project):
    project = real_project("mpi")
    project.envctl("create", "--no-bytecode", "mpi4py")
    project.envctl("pack", site.root / "mpi.tar.zst")
    script = """
    cat >sum.py <<'END'
import os
from mpi4py import MPI
disks = MPI.COMM_WORLD.allgather(os.stat("/mnt/local").st_ino)
print(MPI.get_vendor()[0], len(disks), "ranks", len(set(disks)), "nodes")
END
    # The two nodes share a host name and have only a loopback interface.
    export OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=lo PMIX_MCA_gds=hash
    salloc -Q -N2 sh -c 'p=$(envctl stage ../mpi.tar.zst) && srun --mpi=pmix $p/bin/python sum.py'
    """
    result = in_shared_home(site, script, site.root / "mpi.tar.zst")
    assert result.stdout.splitlines() == ["Open MPI 2 ranks 2 nodes"] * 2, result.stderr
