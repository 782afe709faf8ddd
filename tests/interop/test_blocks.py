"""The parts of mcp-assert's format that its offline examples leave out, each passing and failing."""

import json
import os
from pathlib import Path

import pytest
import yaml

from harness import ENV, report, write_yaml

CASES = yaml.safe_load(Path(__file__).with_name("blocks.yaml").read_text())


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    (folder / "other").mkdir(parents=True)
    (folder / "note.txt").write_text("original")
    return folder


@pytest.mark.parametrize("name", CASES)
def test_block_passes_and_fails(name, data):
    case = CASES[name]
    test = merged({"server": {"command": "mcp-server-everything"}}, case["test"])
    write_yaml("suite/1-right.yaml", test)
    write_yaml("suite/2-wrong.yaml", merged(test, case["wrong"]))

    right, wrong = report("test", "suite", "--fixture", data)["cases"]

    assert right["status"] == "pass", right
    assert wrong["status"] == "fail", wrong
    assert len(wrong["failures"]) == 1, wrong
    failure = wrong["failures"][0]
    assert case["blames"] in f"{failure['message']} {failure['source']}", failure
    assert (data / "note.txt").read_text() == "original"


FAKE_DOCKER = """#!/usr/bin/env python3
import json, os, sys
with open(os.environ["DOCKER_LOG"], "w") as log:
    json.dump(sys.argv[1:], log)
command = sys.argv[sys.argv.index("the-image") + 1:]
os.execvp(command[0], command)
"""


@pytest.mark.parametrize(
    ("key", "flags"),
    [({"docker": "the-image"}, []), ({}, ["--docker", "the-image"]), ({"docker": "the-image"}, ["--docker", "other"])],
    ids=["key", "flag", "key beats flag"],
)
def test_docker_wraps_the_command(key, flags, data, tmp_path):
    docker = tmp_path / "bin/docker"
    docker.parent.mkdir()
    docker.write_text(FAKE_DOCKER)
    docker.chmod(0o755)
    server = {"command": "mcp-server-everything", "args": ["stdio", "{{fixture}}"], "env": {"COLOUR": "teal"}, **key}
    write_yaml("test.yaml", {"server": server, "assert": {"tool": "get-env", "expect": {"contains": ["teal"]}}})
    env = {"PATH": f"{docker.parent}{os.pathsep}{ENV['PATH']}", "DOCKER_LOG": str(tmp_path / "log")}

    report("test", "test.yaml", "--fixture", data, *flags, env=env, status=0)

    args = json.loads((tmp_path / "log").read_text())
    copy = args[-1]
    options = ["--rm", "-i", "-v", f"{copy}:{copy}", "-e", "COLOUR"]
    assert args == ["run", *options, "the-image", "mcp-server-everything", "stdio", copy]
    assert Path(copy).name == "data"
