"""Servers in images, under podman. The images are made here, from this machine's own programs."""

import glob
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import uuid
from pathlib import Path

import pytest

from harness import BINARY, ENV, SERVERS, findings, mcprove, report, run, write_yaml
from sandbox_harness import ORDINARY_USER, PYTHON, WAYS_OUT, failures, wait_until, world_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not shutil.which("podman") or sys.platform != "linux" or os.geteuid(), reason="needs podman and root"
    ),
]
SETTINGS = {name: os.environ[name] for name in ["CONTAINERS_CONF"] if name in os.environ}
WIDE_OPEN = ["--privileged", "--network=host", "--pid=host", "--ipc=host", "--cap-add=ALL"]
NOTES = ["python3", "/servers/backed.py", "--notes"]
NO_NOTES = '{"last": 0, "notes": {}}'
WEB_SERVER = """
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        info = {"name": "web", "version": "1"}
        results = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info},
            "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "hello from inside"}]},
        }
        result = results.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        body = json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply).encode() if "id" in request else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


def podman(*words, **options):
    return subprocess.run(["podman", *words], check=True, capture_output=True, text=True, **options).stdout


def containers_of(image, **options):
    return podman("ps", "--all", "--quiet", "--filter", f"ancestor={image}", **options).split()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """It has Python, PostgreSQL and Redis, and its entry point is a server of notes."""
    library = subprocess.check_output(
        [PYTHON, "-c", "import os; print(os.path.dirname(os.__file__))"], text=True
    ).strip()
    postgres = max(glob.glob("/usr/lib/postgresql/*"))
    programs = [
        shutil.which(it, path="/usr/bin") for it in ("python3", "sh", "sleep", "tar", "rm", "redis-server", "redis-cli")
    ]
    programs += [f"{postgres}/bin/{it}" for it in ("initdb", "postgres", "psql")]
    linked = subprocess.run(
        ["ldd", *programs, *glob.glob(f"{library}/lib-dynload/*.so")], capture_output=True, text=True
    ).stdout
    folders = [library, f"{postgres}/lib", "/usr/share/postgresql", "/usr/share/zoneinfo/UTC", "/bin/sh"]
    archive, name = tmp_path_factory.mktemp("image") / "image.tar", f"localhost/mcprove-test-{uuid.uuid4().hex}"
    with tarfile.open(archive, "w", dereference=True) as files:
        for path in {*programs, *re.findall(r"(/\S+) \(0x", linked), *folders, "/etc/passwd"}:
            files.add(path, filter=lambda it: None if it.name.endswith(("/test", "/bitcode", ".a")) else it)
        files.add(SERVERS / "backed.py", "servers/backed.py")
        archive.with_name("notes.json").write_text(NO_NOTES)
        files.add(archive.with_name("notes.json"), "notes.json")
        files.add(archive.with_name("notes.json"), "declared/notes.json")
    settings = [
        "VOLUME /declared",
        f"ENV PATH={postgres}/bin:/usr/bin",
        f"ENTRYPOINT {json.dumps([*NOTES, '/notes.json'])}",
    ]
    podman("import", "--quiet", *(f"--change={it}" for it in settings), archive, name)
    archive.unlink()
    yield name
    podman("rmi", "--force", name)


@pytest.fixture(autouse=True)
def leaves_no_container(image, monkeypatch):
    for name, value in (SETTINGS | {"PATH": "/usr/sbin:/usr/bin"}).items():
        monkeypatch.setitem(ENV, name, value)
    yield
    assert containers_of(image) == []


@pytest.fixture(scope="module")
def rootless(image):
    """The variables for an ordinary user's own podman, which has the image."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chown(folder, ORDINARY_USER, ORDINARY_USER)
        variables = {"HOME": folder, "XDG_RUNTIME_DIR": folder}
        env = SETTINGS | variables | {"PATH": "/usr/sbin:/usr/bin"}
        podman("save", "--output", f"{folder}/image.tar", image)
        podman("load", "--input=image.tar", cwd=folder, env=env, user=ORDINARY_USER, group=ORDINARY_USER)
        yield variables
        # It keeps that user's namespace open.
        os.kill(int(Path(folder, "libpod/tmp/pause.pid").read_text()), signal.SIGKILL)


@pytest.fixture(params=["user", "root"])
def world(image, request):
    with world_of(request.param) as world:
        if world.as_user:
            world.variables |= request.getfixturevalue("rootless")
        mounted = [*world.watched, world.root / "escapes.py", world.targets_file]
        options = [*WIDE_OPEN, *(f"--volume={it}:{it}" for it in mounted), f"--workdir={world.work}"]
        world.server = ["podman", "run", "--rm", "-i", *options, "--entrypoint=python3", image, *world.server[1:]]
        world.variables |= SETTINGS | {"PATH": "/usr/sbin:/usr/bin"}
        world.containers = lambda: containers_of(image, cwd="/", env=world.variables, **world.as_user)
        yield world
        assert world.containers() == []


def assert_pass(server, *tests, **options):
    named = [{"name": f"test {number}", "steps": steps} for number, steps in enumerate(tests)]
    suite = write_yaml("suite.yaml", {"sandbox": True, "server": server, "tests": named})
    result = report("test", suite, "--start-timeout=2m", status=(0, 1, 3), **options)
    assert result["verdict"] == "passed", failures(result["cases"])


def test_a_command_that_opens_every_door_reaches_nothing(world):
    refused = [way for way in WAYS_OUT if way not in ("files", "udp")] + ["device", "mount", "make_device"]
    steps = [{"tool": "files"}, {"tool": "udp"}, *({"tool": way, "expect": {"is_error": True}} for way in refused)]
    status, output = world.run("test", write_yaml(world.root / "suite.yaml", {"steps": steps}), "--sandbox")
    assert status == 0, output
    assert world.reached() == set()
    assert list(world.scratch.iterdir()) == []

    # Otherwise that would show nothing.
    ways = ["files", "tcp", "udp", "unix_socket", "unix_datagram", "abstract_socket", "fifo", "shared_memory"]
    status, output = world.run("test", write_yaml(world.root / "suite.yaml", {"steps": [{"tool": it} for it in ways]}))
    assert (status, world.reached()) == (0, set(ways)), output


def test_no_container_outlives_mcprove_when_it_is_killed(world):
    with world.start("call", "linger", "--sandbox", "--timeout", "10m") as running:
        try:
            wait_until(lambda: list(world.scratch.glob("*/*/*/made")))
        finally:
            running.kill()
    wait_until(lambda: not world.containers())
    assert world.reached() == set()


def test_check_runs_the_images_own_entry_point(image):
    result = report("check", "--budget=15s", "--gates=3", "--docker", image, status=0)
    assert result["servers"][0]["sandbox"] == "container"
    assert all(tool["answered"] for tool in result["tools"]) and findings(result, "error") == []
    effects = {(effect["did"], effect["path"]) for tool in result["tools"] for effect in tool.get("effects", [])}
    assert effects == {("changed", "/notes.json")}


def test_the_engines_client_is_not_taken_for_the_server(image):
    """This one lingers once its container has ended."""
    Path("podman").write_text('#!/bin/sh\n/usr/bin/podman "$@" || exit\n[ "$1" != start ] || sleep 8\n')
    Path("podman").chmod(0o755)
    result = report(
        "check", "--gates=1,3", "--tool=get_note", "--", Path("podman").resolve(), "run", "-i", image, status=(0, 1, 3)
    )
    assert "outlives-stdin" not in [it["rule"] for it in result["findings"]]
    assert [it for it in result["skipped"] if "its process cannot be watched" in it["reason"]]


def test_state_outlasts_a_restart_and_not_a_test_and_volumes_are_copied(image):
    volume = podman("volume", "create").strip()
    try:
        kept = Path(podman("volume", "inspect", "--format={{.Mountpoint}}", volume).strip()) / "notes.json"
        own = [
            "run",
            "--rm",
            "-i",
            f"--volume={volume}:/data",
            "--entrypoint=python3",
            image,
            *NOTES[1:],
            "/data/notes.json",
        ]
        kept.write_text(NO_NOTES)
        expect = {"json_path": {"$.id": "1"}, "effects": {"writes": ["/data/notes.json"]}}
        adding = {"tool": "create_note", "args": {"text": "new"}, "expect": expect}
        steps = [
            adding,
            {"restart": True},
            {"tool": "get_note", "args": {"note_id": "1"}, "expect": {"contains": ["new"]}},
        ]
        assert_pass({"command": "podman", "args": own}, steps, steps)
        assert kept.read_text() == NO_NOTES
    finally:
        podman("volume", "rm", volume)


def test_a_volume_that_was_made_with_no_name_is_kept_and_none_is_added(image):
    """Podman's `rm --volumes` would remove it."""
    maker = podman("create", image).strip()
    volume = podman("inspect", "--format={{(index .Mounts 0).Name}}", maker).strip()
    podman("rm", maker)
    try:
        serving = ["--entrypoint=python3", image, *NOTES[1:], "/declared/notes.json"]
        for option in (f"--volume={volume}:/data", f"--volume={volume[:20]}:/data", "--tmpfs=/declared"):
            mcprove("call", "create_note", "text=new", "--sandbox", "--", "podman", "run", "-i", option, *serving)
            assert podman("volume", "ls", "--quiet", f"--filter=name=^{volume[:20]}").split() == [volume]
    finally:
        podman("volume", "rm", "--force", volume)


def test_no_container_outlives_mcprove_when_it_is_interrupted_as_one_is_made(image):
    """This engine takes its time over `create`."""
    Path("podman").write_text(
        '#!/bin/sh\n/usr/bin/podman "$@" || exit\n[ "$1" != create ] || { touch made; sleep 3; }\n'
    )
    Path("podman").chmod(0o755)
    with subprocess.Popen(
        [BINARY, "list", "--sandbox", "--", Path("podman").resolve(), "run", "-i", image], env=ENV
    ) as running:
        wait_until(Path("made").exists)
        running.terminate()
    assert containers_of(image) == []


def test_our_own_secrets_stay_outside(image):
    secrets = {"MCPROVE_SERVE_TOKEN": "ours", "MCPROVE_DASHBOARD_TOKEN": "ours", "THEIRS": "theirs"}
    script = (
        f'test "$MCPROVE_SERVE_TOKEN$MCPROVE_DASHBOARD_TOKEN$THEIRS" = theirs && exec {" ".join(NOTES)} /notes.json'
    )
    passing = ["--env=MCPROVE_SERVE_TOKEN", "--env=MCPROVE_D*", "--env=THEIRS"]
    mcprove(
        "list", "--sandbox", "--", "podman", "run", "-i", *passing, "--entrypoint=sh", image, "-c", script, env=secrets
    )


def test_a_mount_within_packages_is_not_passed_on(image):
    """It would stay writable. It is in a mount namespace of the test's own."""
    Path("app/node_modules/inner").mkdir(parents=True)
    mounting = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none app/node_modules/inner && exec "$@"', "sh"]
    refused = run(
        *mounting, BINARY, "list", "--sandbox", "--", "podman", "run", "-i", "-v", "./app:/app", image, status=2
    )
    assert "holds another mount" in " ".join(refused.stderr.split())


def test_a_server_on_http_is_reached_with_no_network(image):
    Path("web.py").write_text(WEB_SERVER)
    start = f"podman run --rm -p {{{{port}}}}:8000 -v ./web.py:/web.py --entrypoint python3 {image} /web.py"
    called = mcprove("call", "greet", "--sandbox", "--start", start, "http://127.0.0.1:{{port}}/mcp")
    assert called.stdout == "hello from inside\n"


def test_services_run_as_containers_beside_it(image):
    Path("schema.sql").write_text("create table notes (text text); insert into notes values ('seeded');")
    args = ["run", "-i", "-e", "DATABASE_URL=postgres://app@db/notes", "--entrypoint=python3", image, NOTES[1]]
    server = {"command": "podman", "args": args, "services": ["postgres:schema.sql", "redis"]}
    steps = [
        {"tool": "sql", "args": {"text": "insert into notes values ('new')"}},
        {"restart": True},
        {"tool": "sql", "args": {"text": "select count(*) from notes"}, "expect": {"equals": "2"}},
        {"tool": "redis", "args": {"text": "incr visits"}, "expect": {"equals": "1"}},
    ]
    assert_pass(server, steps, steps, env={"MCPROVE_POSTGRES_IMAGE": image, "MCPROVE_REDIS_IMAGE": image})


@pytest.mark.parametrize("kind", ["folder", "volume"])
def test_a_mount_that_the_engine_adds_is_noticed(image, tmp_path, kind, request):
    source = tmp_path if kind == "folder" else podman("volume", "create").strip()
    if kind == "volume":
        request.addfinalizer(lambda: podman("volume", "rm", source))
    settings = Path(SETTINGS["CONTAINERS_CONF"]).read_text() if SETTINGS else "[containers]\n"
    Path("engine.conf").write_text(settings.replace("[containers]", f'[containers]\nvolumes = ["{source}:/own"]'))
    refused = mcprove(
        "list", "--sandbox", "--docker", image, env={"CONTAINERS_CONF": str(tmp_path / "engine.conf")}, status=2
    )
    assert "the right to write to" in " ".join((refused.stdout + refused.stderr).split())
