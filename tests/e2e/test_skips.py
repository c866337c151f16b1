"""The check that keeps CI from passing with tests that did not run."""

import sys

from kit import ROOT, Project

SAMPLE = """import pytest
def test_runs(): pass
def test_rare(): pytest.skip("needs a GPU")
def test_common(): pytest.skip("needs strace")
"""


def test_every_skip_is_listed_and_an_unexpected_one_fails(tmp_path):
    folder = Project(tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    folder.execute(sys.executable, "-m", "pytest", "--junitxml=report.xml")
    check = [sys.executable, ROOT / "scripts/skips.py", "expected", "report.xml"]

    (tmp_path / "expected").write_text("# A comment\ntest_sample.test_rare  # no GPU here\n")
    assert folder.execute(*check, status=1).stdout.splitlines() == [
        "UNEXPECTED SKIP  test_sample.test_common: needs strace",
        "skipped  test_sample.test_rare: needs a GPU",
    ]
    (tmp_path / "expected").write_text("test_sample.*\n")
    assert folder.execute(*check).stdout.count("skipped") == 2
