"""The usual ways of starting a server work in the sandbox. The packages come from a registry that the test runs."""

import json
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from harness import ENV, MODULES, SERVERS, mcprove, report
from registry_harness import Registry
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox
PLAIN = SERVERS / "plain.py"


@pytest.fixture
def packages(tmp_path):
    with Registry(tmp_path) as registry:
        yield registry


@pytest.fixture
def registry(packages):
    return packages.url


def answers_inside(mode, *command, env=None):
    """The server leaves the file `started`, and a package's other code the file `ran`, unless in the sandbox."""
    flags = [f"--sandbox={mode}", "--start-timeout", "5m"]
    said = mcprove("call", "echo", "word=hello", *flags, "--", *command, env=env).stdout
    return "hello" in said and not Path("started").exists() and not Path("ran").exists()


@pytest.mark.parametrize(
    "line",
    [
        "npx -y plain",
        "npx --registry {url} --loglevel warn --ignore-scripts=false --cache own -p plain@1.0.0 plain",
        "npm exec plain --registry={url} -- word=1",
        "pnpm dlx plain",
        "bunx plain@latest",
        "bun x --package plain helper",
        "uvx plain",
        "uvx --refresh --no-cache --no-progress --default-index {url}/simple plain@1.0",
        "uv -q tool run --with helper,plain --from plain plain",
        "uv run --no-project --refresh --with plain plain",
        "pipx run --backend uv plain",
    ],
)
def test_a_launcher_starts_a_package_that_is_not_cached_and_none_of_it_runs_outside(packages, line):
    command = line.format(url=packages.url).split()
    if not shutil.which(command[0], path=ENV["PATH"]):
        pytest.skip(f"needs {command[0]}")
    assert answers_inside("auto", *command, env=packages.env(is_default="{url}" not in line))


def test_pipx_builds_no_dependency_that_a_wheel_names_by_url(packages):
    packages.wheel("needy", f"Requires-Dist: source @ {packages.url}/simple/source/source-1.0.tar.gz\n")
    mcprove("call", "echo", "--sandbox", "--", "pipx", "run", "needy", env=packages.env(), status=3)
    assert "/simple/source/source-1.0.tar.gz" in packages.asked
    assert not packages.ran.exists()


def test_the_wheels_of_pipx_are_fetched_with_their_dependencies(packages):
    packages.wheel("needy", "Requires-Dist: helper\n")
    mcprove("list", "--sandbox", "--", "pipx", "run", "needy", env=packages.env(), status=(0, 3))
    wheels = packages.home.glob(".cache/mcprove/wheels/*/*.whl")
    assert {wheel.name.split("-")[0] for wheel in wheels} == {"needy", "helper"}


def test_npx_keeps_an_installation_only_if_it_has_no_scripts(packages):
    for name in ["plain", "helper"]:
        assert answers_inside("auto", "npx", name, env=packages.env())
    kept = [json.loads(path.read_text()) for path in Path("home/.npm/_npx").glob("*/package.json")]
    assert [list(it["dependencies"]) for it in kept] == [["helper"]]


@pytest.mark.parametrize("place", ["package.json", "node_modules/.bin"])
def test_npx_fetches_no_stranger_of_the_same_name_as_a_program_of_the_project(packages, place):
    program = Path("cli.sh" if place == "package.json" else f"{place}/plain")
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\nexec {sys.executable} {PLAIN}\n")
    program.chmod(0o755)
    own = {"bin": {"plain": "cli.sh"}} if place == "package.json" else {}
    Path("package.json").write_text(json.dumps({"name": "@example/notes", "version": "1.0.0"} | own))
    assert answers_inside("auto", "npx", "plain", env=packages.env())
    assert packages.asked == []


def test_uvx_builds_a_folder_inside(packages):
    Path("project").mkdir()
    Path("project/pyproject.toml").write_text(
        '[project]\nname = "own"\nversion = "1.0"\ndependencies = ["helper"]\n'
        '[build-system]\nrequires = ["plain"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    wheel = packages.wheel("own", "Requires-Dist: helper\n")
    backend = f"import shutil\nopen({str(Path('ran').resolve())!r}, 'w')\n"
    backend += f"def build_wheel(folder, *_, **__):\n shutil.copy({str(wheel)!r}, folder)\n return {wheel.name!r}\n"
    Path("project/backend.py").write_text(backend)
    assert answers_inside("auto", "uvx", "--from", "./project", "own", env=packages.env())


def test_a_source_distribution_is_not_built_outside_and_the_failure_says_what_to_do(packages):
    refused = mcprove("call", "echo", "--sandbox=auto", "--", "uvx", "source", env=packages.env(), status=3)
    assert "run the command once yourself" in " ".join(refused.stderr.split()) and not Path("ran").exists()


@pytest.mark.parametrize(("launcher", "sandbox"), [("npx", "auto"), ("uvx", "auto"), ("npx", "off")])
def test_a_dry_run_fetches_nothing(packages, launcher, sandbox):
    flags = ["--dry-run", "--sandbox", sandbox]
    result = report("check", *flags, "--", launcher, "plain", env=packages.env(), status=3)
    assert "--dry-run fetches nothing" in result["findings"][0]["message"]
    assert packages.asked == []


def test_npx_with_a_program_of_the_project():
    Path("node_modules").symlink_to(MODULES)
    graph = Path("graph.jsonl").resolve()
    entity = {"name": "Ada", "entityType": "person", "observations": []}
    flags = ["--sandbox", "--env", f"MEMORY_FILE_PATH={graph}", "--args", json.dumps({"entities": [entity]})]
    assert "Ada" in mcprove("call", "create_entities", *flags, "--", "npx", "mcp-server-memory").stdout
    assert not graph.exists()


def test_a_wrapper_script_that_activates_a_virtual_environment():
    venv.create("env", symlinks=True)
    script = f'#!/bin/sh\nset -e\n. env/bin/activate\necho $$ >started\nmktemp >/dev/null\npython {PLAIN} | cat\n'
    Path("run.sh").write_text(script)
    Path("run.sh").chmod(0o755)
    assert answers_inside("require", "./run.sh")


@pytest.mark.parametrize("program", ["kubectl", "ssh"])
def test_a_command_that_hands_over_gets_no_sandbox_and_says_why(program):
    Path(program).write_text(f"#!/bin/sh\ntouch started\nexec {sys.executable} {PLAIN}\n")
    os.chmod(program, 0o755)
    refused = mcprove("call", "echo", "--sandbox", "--", f"./{program}", status=2)
    assert f"{program} runs the server elsewhere" in refused.stderr and not Path("started").exists()

    skipped = report("check", "--sandbox", "auto", "--gates", "1", "--", f"./{program}")["skipped"]
    reasons = [it["reason"] for it in skipped if it["subject"] == "the sandbox"]
    assert reasons == [f"{program} runs the server elsewhere"]


def test_a_server_that_needs_the_network_to_start_is_said_to(registry):
    fetch = f"import urllib.request as it; it.build_opener(it.ProxyHandler({{}})).open({registry!r})"
    Path("run.sh").write_text(f'{sys.executable} -c "{fetch}" && exec {sys.executable} {PLAIN}\n')
    refused = mcprove("call", "echo", "--sandbox", "--", "sh", "run.sh", status=3)
    assert f"in the sandbox, it tried to connect to {registry.removeprefix('http://')}" in refused.stderr
