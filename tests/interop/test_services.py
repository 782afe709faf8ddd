"""Services in the sandbox: PostgreSQL, Redis, and any command."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from harness import ENV, PATIENCE, SERVERS, findings, mcprove, report, write_yaml
from library_harness import python
from sandbox_harness import (
    ORDINARY_USER,
    PYTHON,
    failures,
    needs_sandbox,
    processes_naming,
    reachable_binary,
    wait_until,
)

pytestmark = needs_sandbox

SERVER = [PYTHON, "-S", str(SERVERS / "backed.py")]
SCHEMA = "create table notes (id serial primary key, text text);\ninsert into notes (text) values ('seeded');\n"
LISTENER = "import socket, time; ear = socket.create_server(('127.0.0.1', 9200)); time.sleep(600)"


def server_with(*services, args=(), **env):
    return {"command": SERVER[0], "args": [*SERVER[1:], *args], "env": env, "services": list(services)}


def step(tool, text, answer=None):
    return {"tool": tool, "args": {"text": text}, "expect": {"equals": answer} if answer else {"not_error": True}}


def assert_pass(server, *tests):
    named = [{"name": f"test {number}", "steps": steps} for number, steps in enumerate(tests)]
    result = report("test", write_yaml("suite.yaml", {"server": server, "tests": named}), status=(0, 1, 3))
    assert result["verdict"] == "passed", failures(result["cases"])


def only_error(*args, **options):
    (error,) = findings(report("check", "--budget", "5s", *args, status=3, **options), "error")
    return error


def services_left(mark):
    """Every process of a service, and of its seeding, inherits TERM."""
    left = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            left += [path] if mark.encode() in path.read_bytes() else []
        except OSError:
            continue
    return left


def test_each_test_starts_from_the_seed_and_the_real_database_is_not_reached():
    Path("schema.sql").write_text(SCHEMA)
    with socket.create_server(("127.0.0.1", 0)) as real:
        url = f"postgres://app:pass-w0rd@127.0.0.1:{real.getsockname()[1]}/my-shop"
        writes = step("sql", "insert into notes (text) values ('new') returning id", "2")
        assert_pass(
            server_with("postgres:schema.sql", DATABASE_URL=url),
            [writes, {"restart": True}, step("sql", "select count(*) from notes", "2")],
            [writes | {"expect": {"equals": "2", "effects": {"writes": [], "connects": []}}}],
            [step("sql", "select current_user, current_database(), upper('é')", "app|my-shop|É")],
            [step("sql", "select usesuper from pg_user where usename = 'app'", "f")],
        )
        real.setblocking(False)
        with pytest.raises(BlockingIOError):
            real.accept()


def test_a_hosted_database_keeps_its_name_its_tls_and_its_row_level_security():
    Path("seeds").mkdir()
    Path("seeds/V2.sql").write_text(SCHEMA)
    Path("seeds/V2.down.sql").write_text("drop table notes;")
    Path("seeds/V10.sql").write_text(
        "create role app; grant select on notes to app; insert into notes (text) values ('hidden');"
        "alter table notes enable row level security; create policy own on notes using (text = 'seeded');"
    )
    url = "postgresql://app:it%27s-secret@db.shop.invalid/shop?sslmode=verify-full&channel_binding=require"
    assert_pass(server_with("postgres:seeds", DATABASE_URL=url), [step("sql", "select text from notes", "seeded")])


def test_a_migration_runs_before_the_seed_for_a_server_that_names_no_database():
    Path("rows.sql").write_text("insert into notes values (7);")
    migrate = ["sh", "-c", 'touch migrated && psql "$DATABASE_URL" -c "create table notes (id int)"']
    service = {"postgres": {"migrate": migrate, "seed": ["rows.sql"]}}
    assert_pass(server_with(service), [step("sql", "select id from notes", "7")])
    assert not Path("migrated").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests run as an ordinary user")
def test_an_ordinary_user_with_no_name_gets_postgres():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chown(folder, ORDINARY_USER, ORDINARY_USER)
        call = ["call", "sql", "text=select 6 * 7", "--service", "postgres"]
        done = subprocess.run(
            [reachable_binary(Path(folder)), *call, "--", PYTHON, shutil.copy(SERVER[-1], folder)],
            cwd=folder,
            env={"PATH": "/usr/bin:/bin", "HOME": folder},
            user=ORDINARY_USER,
            group=ORDINARY_USER,
            extra_groups=[],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    assert done.stdout.strip() == "42", done.stderr


@pytest.mark.parametrize("url", ["redis://default:pass-w0rd@192.0.2.7:6400/3", "redis://app:pass-w0rd@cache.invalid"])
def test_redis_is_seeded_and_reset(url):
    Path("seed.redis").write_text("# One counter\nSET visits 41\n")
    counts = [step("redis", "INCR visits", "42")]
    assert_pass(server_with("redis:seed.redis", REDIS_URL=url), counts, counts)


def test_a_slow_migration_takes_none_of_a_tests_time():
    server = server_with({"redis": {"migrate": "sleep 2"}})
    suite = {"server": server, "timeout": "1900ms", "steps": [step("redis", "PING", "PONG")]}
    mcprove("test", write_yaml("suite.yaml", suite))


def test_a_library_takes_services():
    Path("seed.redis").write_text("SET visits 41")
    Path("test_it.py").write_text(
        "import pytest\n"
        "@pytest.fixture\n"
        f"def mcp_server_options(): return {server_with('redis:seed.redis')!r}\n"
        "@pytest.mark.parametrize('turn', [1, 2])\n"
        "def test_it(mcp_server, turn): assert mcp_server.call('redis', {'text': 'INCR visits'}).text == '42'\n"
    )
    assert "2 passed" in python("-m", "pytest", "-p", "no:cacheprovider", "--rootdir", ".").stdout


def test_the_address_is_read_from_a_dotenv_file():
    Path(".env").write_text("# REDIS_URL=redis://localhost:1\nexport REDIS_PORT='6401'\n")
    assert "redis" in mcprove("list", "--service", "redis", "--", *SERVER, "--needs", "6401").stdout


@pytest.mark.parametrize("ready", [9200, ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/9200"]])
def test_any_command_can_be_a_service(ready):
    mark = uuid.uuid4().hex
    service = {"command": [PYTHON, "-Sc", f"import time; time.sleep(0.2); {LISTENER}", mark], "ready": ready}
    write_yaml("mcprove.yaml", {"targets": {"default": server_with(service, args=["--needs", "9200"])}})
    assert "redis" in mcprove("list").stdout
    wait_until(lambda: not processes_naming(mark))


@pytest.mark.parametrize(
    ("service", "seed", "said"),
    [
        ("postgres", "select 1;\ncreate tabel notes ();", "seed:2: ERROR:  syntax error"),
        ("redis", "SET a 1\nSETT b 2\n", "unknown command 'SETT'"),
    ],
)
def test_a_bad_seed_is_named_and_leaves_no_process(service, seed, said):
    Path("seed").write_text(seed)
    mark = uuid.uuid4().hex
    error = only_error("--service", f"{service}:seed", "--", *SERVER, env={"TERM": mark})
    assert "refused its seed" in error["message"]
    assert said in error["message"]
    wait_until(lambda: not services_left(mark))


def test_a_service_that_does_not_start_shows_its_output():
    service = {"command": ["sh", "-c", "echo no licence; exit 7"], "ready": 9200}
    write_yaml("mcprove.yaml", {"targets": {"default": server_with(service)}})
    assert "exited before it was ready (exit status 7): no licence" in only_error()["message"]


def test_a_service_that_dies_is_not_held_against_the_server():
    mark = uuid.uuid4().hex
    steps = [step("redis", "SHUTDOWN NOSAVE"), {"run": "sleep 0.3"}, step("redis", "PING", "PONG")]
    suite = write_yaml("suite.yaml", {"server": server_with("redis"), "steps": steps})
    result = report("test", suite, status=3, env={"TERM": mark})
    (error,) = findings(result, "error")
    assert "died during the run" in error["message"]
    wait_until(lambda: not services_left(mark))


@pytest.mark.parametrize(("port", "flag"), [("5432", "--service postgres"), ("6379", "--service redis")])
def test_the_flag_is_suggested_to_a_server_that_needs_it(port, flag):
    assert flag in only_error("--", *SERVER, "--needs", port)["remedy"]


def test_the_flag_is_suggested_for_a_tool_that_needs_it():
    flags = ["--gates", "1", "--tool", "redis", "--env", "REDIS_URL=redis://127.0.0.1:6379"]
    assert "--service redis" in mcprove("check", *flags, "--", *SERVER, status=(0, 1, 3)).stdout


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--service", "mysql"], "{command, ready}"),
        (["--service", "postgres://localhost/shop"], "--env DATABASE_URL"),
        (["--service", "postgres:absent.sql"], "cannot read its seed absent.sql"),
        (["--service", "redis", "--sandbox", "off"], "only in the sandbox"),
        (["--service", "redis", "--service", "redis"], "two services would listen on port 6379"),
        (["--service", "postgres", "--env", "DATABASE_URL=postgres:///a?host=/run/pg"], "listens on TCP"),
    ],
)
def test_a_slip_is_refused_before_anything_starts(flags, said):
    assert said in mcprove("check", *flags, "--", "touch", "started", status=2).stderr
    assert not Path("started").exists()


def test_a_missing_program_says_what_to_install():
    bare = {"PATH": ENV["PATH"].split(os.pathsep)[0]}
    done = mcprove("list", "--service", "redis", "--", *SERVER, env=bare, status=2)
    assert "apt-get install redis-server" in done.stderr
