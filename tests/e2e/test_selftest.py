"""`envctl selftest`, with a site's own tests and with the built-in ones on real torch."""

import pytest
from sources import write_tree


def add_test(site, name, script, keys='device = "any"'):
    table = f'[[selftest]]\nname = "{name}"\nneeds = ["known"]\nscript = "{name}.py"\n{keys}\n'
    write_tree(site.manifest, {f"test-{name}.toml": table, f"{name}.py": script})


def outcomes(report):
    return {each["name"]: (each["status"], each["detail"]) for each in report["tests"]}


def test_each_outcome_is_reported_with_its_reason(site):
    site.add_wheel("known", "1.0")
    add_test(site, "good", "import known; print('noise'); print('version', known.VERSION)")
    add_test(site, "declined", "print('no fabric'); raise SystemExit(77)")
    add_test(site, "kernel", "raise SystemExit(1)", keys="")
    project = site.create("known")
    found = outcomes(project.json("selftest", CUDA_VISIBLE_DEVICES=""))
    assert found["good"] == ("passed", "version 1.0")
    assert found["declined"] == ("skipped", "no fabric")
    assert found["kernel"][0] == "skipped" and found["kernel"][1].endswith("has no GPU")
    assert "matmul" not in found
    assert "the environment has no torch" in project.envctl("selftest", "matmul").stdout
    assert "choose among" in project.envctl("selftest", "matmull", status=2).stderr


def test_an_error_a_crash_and_a_hang_each_fail(site):
    site.add_wheel("known", "1.0")
    add_test(site, "raises", "raise ValueError('wrong sum')")
    add_test(site, "crashes", "import os; os.abort()")
    add_test(site, "hangs", "import time; time.sleep(600)")
    one_dies = "import os, time; time.sleep(600) if os.environ['RANK'] == '0' else os._exit(3)"
    add_test(site, "deserts", one_dies, 'device = "cpu"\ncollective = true')
    found = outcomes(site.create("known").json("selftest", "--timeout", "2", status=1))
    assert {status for status, _ in found.values()} == {"failed"}
    assert "ValueError: wrong sum" in found["raises"][1]
    assert "signal 6" in found["crashes"][1]
    assert "within 2 seconds" in found["hangs"][1]
    assert "rank 1" in found["deserts"][1] and "status 3" in found["deserts"][1]


@pytest.mark.real
def test_the_cpu_profile_passes_and_a_wrong_product_does_not(cpu, tmp_path):
    found = outcomes(cpu.json("selftest"))
    assert found["matmul"][0] == found["all-reduce"][0] == "passed"
    assert "2 ranks, gloo" in found["all-reduce"][1] and "GB/s" in found["all-reduce"][1]

    fault = """import torch
plain = torch.Tensor.__matmul__
torch.Tensor.__matmul__ = lambda a, b: plain(a, b) * (1.01 if a.dtype == torch.float32 else 1)
"""
    write_tree(tmp_path, {"sitecustomize.py": fault})
    said = cpu.envctl("selftest", "matmul", status=1, PYTHONPATH=tmp_path).stdout
    assert "float32 is wrong" in said
