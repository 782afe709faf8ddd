"""The usual ways of starting a server work in the sandbox. The packages come from a registry that the test runs."""

import functools
import hashlib
import http.server
import json
import os
import sys
import tarfile
import threading
import venv
import zipfile
from pathlib import Path

import pytest

from harness import MODULES, SERVERS, mcprove, report
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox
PLAIN = SERVERS / "plain.py"


@pytest.fixture
def registry(tmp_path):
    """Serves the folder `registry` on the machine's loopback, which the sandbox cannot reach."""
    (tmp_path / "registry").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "registry")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def answers_inside(mode, *command, env=None):
    """The server leaves the file `started`, unless it was in the sandbox."""
    Path("home").mkdir(exist_ok=True)
    env = {"HOME": str(Path("home").resolve()), **(env or {})}
    flags = [f"--sandbox={mode}", "--start-timeout", "5m"]
    said = mcprove("call", "echo", "word=hello", *flags, "--", *command, env=env).stdout
    return "hello" in said and not Path("started").exists()


@pytest.mark.parametrize("mode", ["auto", "require"])
def test_npx_with_a_package_that_is_not_cached(registry, mode):
    Path("package").mkdir()
    installed = Path("installed").resolve()
    manifest = {"name": "plain", "version": "1.0.0", "bin": {"plain": "run.sh"}}
    manifest["scripts"] = {"postinstall": f"touch {installed}"}
    Path("package/package.json").write_text(json.dumps(manifest))
    Path("package/run.sh").write_text(f"#!/bin/sh\ntouch started\nexec {sys.executable} {PLAIN}\n")
    with tarfile.open("registry/plain.tgz", "w:gz") as archive:
        archive.add("package")
    digest = hashlib.sha1(Path("registry/plain.tgz").read_bytes()).hexdigest()
    version = manifest | {"dist": {"tarball": f"{registry}/plain.tgz", "shasum": digest}}
    listing = {"name": "plain", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    Path("registry/plain").write_text(json.dumps(listing))

    env = {"npm_config_registry": registry, "npm_config_audit": "false"}
    assert answers_inside(mode, "npx", "-y", "plain", env=env)
    if mode == "require":
        assert not installed.exists()


@pytest.mark.parametrize("mode", ["auto", "require"])
def test_uvx_with_a_package_that_is_not_cached(registry, mode):
    Path("registry/plain").mkdir()
    main = f"import runpy\ndef main():\n open('started', 'w').close()\n runpy.run_path({str(PLAIN)!r})\n"
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: plain\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nplain = plain:main\n",
        "RECORD": "",
    }
    with zipfile.ZipFile("registry/plain/plain-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("plain.py", main)
        for name, text in about.items():
            wheel.writestr(f"plain-1.0.dist-info/{name}", text)

    env = {"UV_DEFAULT_INDEX": registry, "UV_PYTHON": sys.executable, "UV_NO_CONFIG": "1"}
    assert answers_inside(mode, "uvx", "plain", env=env)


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


@pytest.mark.parametrize("program", ["docker", "ssh"])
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
