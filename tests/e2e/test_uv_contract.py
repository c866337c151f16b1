"""What envctl relies on beyond uv's command line. A new release of uv must pass these."""

import pytest
from index_server import World
from sources import make_sdist


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        world.main.add("leaf", "1.0")
        yield world


def test_its_cache_tells_what_a_wheel_needs_so_that_none_is_fetched(world):
    world.main.add("tool", "1.0", requires=["leaf; extra == 'more'"])
    assert world.project().plan("tool[more]") == {"tool": "1.0", "leaf": "1.0"}
    assert not [each for each in world.main.requests if each.endswith(".whl")]


def test_it_takes_our_word_for_the_interpreter(world):
    needs = ["leaf; sys_platform == 'linux' and python_version >= '3'", "gone; os_name == 'nt'"]
    world.main.add("tool", "1.0", requires=needs)
    world.main.add("tool", "2.0", tag="py3-none-manylinux_2_99_x86_64")
    assert world.project().plan("tool") == {"tool": "1.0", "leaf": "1.0"}


def test_its_build_hook_gets_an_old_sdists_needs_from_us(world):
    files = {
        "PKG-INFO": "Metadata-Version: 1.1\nName: aged\nVersion: 1.0\n",
        "aged.egg-info/requires.txt": "leaf\n\n[docs]\ngone\n",
        "setup.py": "raise SystemExit('it must not run')",
    }
    world.main.publish("aged", make_sdist(world.main.folder, "aged", "1.0", files))
    assert world.project().plan("aged")["leaf"] == "1.0"


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ("gone", None, "there is no package `gone`"),
        ("leaf>1", None, "no set of packages meets the request"),
        ("leaf", 401, "refuses access"),
        ("leaf", 403, "refuses access"),
        ("leaf", 503, "cannot be reached"),
    ],
)
def test_its_messages_and_its_log_tell_failures_apart(world, spec, status, words):
    world.main.status = status
    said = world.project().refusal(spec)
    assert words in said and "TRACE" not in said and "envctl-request" not in said
