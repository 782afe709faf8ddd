"""A secret that is known only by its key, or by its file's name, stays out of all that is written."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import BINARY, ENV, PATIENCE, SERVERS, mcprove, report, write_yaml

KEEPER = [sys.executable, str(SERVERS / "keeper.py")]
SETTINGS = [*KEEPER, "get_settings"]


def written(folder):
    return "\n".join(path.read_text() for path in Path(folder).rglob("*") if path.is_file())


def settings_test(expect):
    test = {"server": shlex.join(SETTINGS), "steps": [{"tool": "get_settings", "expect": expect}]}
    return write_yaml("out/t.yaml", test)


def test_no_writer_keeps_a_secret_of_an_answer():
    suite = settings_test({"snapshot": True})
    mcprove("test", suite, "--update-snapshots", "--save-transcript", "out/run.jsonl")
    mcprove("init", "--output", "out/suite", "--", *SETTINGS)
    mcprove("call", "get_settings", "--", BINARY, "record", "-o", "out/recorded.jsonl", "--", *SETTINGS)
    lines = "get_settings\n/save out/saved.yaml\n"
    subprocess.run([BINARY, "shell", "--", *SETTINGS], input=lines, text=True, env=ENV, timeout=PATIENCE, check=True)
    assert "FAKE" not in written("out")
    assert "page2of9" in written("out/suite") and "page2of9" in Path("out/saved.yaml").read_text()
    mcprove("test", "out")


def test_a_failure_does_not_quote_the_secret_that_it_saw():
    suite = settings_test({"json": {"api_key": "another"}})
    done = mcprove("test", suite, "--report", "out/r.json", "--report", "out/r.html", status=1)
    assert "FAKE" not in done.stdout + done.stderr + written("out")


def test_a_snapshot_that_shows_a_secret_still_matches_and_an_update_hides_it():
    suite = settings_test({"snapshot": True})
    mcprove("test", suite, "--update-snapshots")
    (file,) = Path("out").rglob("*.snap")
    saved = yaml.safe_load(file.read_text())
    del saved["mcprove_redacted"]
    for password, status in [("FAKE mule", 1), ("FAKE horse", 0)]:
        saved["content"][0]["json"]["database"]["password"] = password
        write_yaml(file, saved)
        assert "FAKE" not in mcprove("test", suite, status=status).stdout
    mcprove("test", suite, "--update-snapshots")
    assert "FAKE" not in file.read_text()


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_private_file_is_not_opened_and_a_plain_name_hides_no_secret(sandbox, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    for name in ["credentials.json", ".env", "id_rsa", "api_token.txt"]:
        Path(name).write_text("UNLABELLED")
    Path("settings.txt").write_text("host: db\npassword: FAKEhorse\n")
    target = ["--sandbox", sandbox, "--", *KEEPER, "list_directory", "read_file"]
    mcprove("init", "--output", "../out/suite", *target)
    report("check", "--budget", "10s", "--gates", "behaviour", "--save-transcript", "../out/run.jsonl", *target)
    assert "host: db" in written("../out")
    assert "FAKE" not in written("../out") and "UNLABELLED" not in written("../out")


def test_a_password_that_we_made_up_stays_in_its_finding():
    result = report("check", "--gates", "security", "--", *KEEPER, "log_in")
    (finding,) = [it for it in result["findings"] if it["rule"] == "sql-injection"]
    assert "REDACTED" not in json.dumps(finding)


def test_a_suite_names_the_variable_that_its_target_took_a_secret_from():
    server = {"start": [sys.executable, str(SERVERS / "peers/py_server.py"), "--http", "{{port}}"]}
    server |= {"url": "http://127.0.0.1:{{port}}/mcp?key=${ACME_KEY}", "env": {"DB_PASSWORD": "${ACME_DB}"}}
    server |= {"headers": {"Authorization": "Bearer ${ACME_TOKEN}", "X-Tenant": "acme"}}
    write_yaml("mcprove.yaml", {"targets": {"default": server}})
    env = {"ACME_TOKEN": "tok-acme-12345", "ACME_KEY": "key-acme-67890", "ACME_DB": "db-acme-13579"}
    mcprove("init", "--sandbox", "off", env=env)
    kept = yaml.safe_load(Path("mcp-tests/server.yaml").read_text())["server"]
    assert {key: kept[key] for key in server} == server
    mcprove("test", "mcp-tests/server.yaml", env=env)


def test_a_secret_that_is_a_number_is_hidden_and_stays_a_number():
    server, env = [*KEEPER, "get_card"], {"CARD": "7391046285"}
    test = {"server": shlex.join(server), "steps": [{"tool": "get_card", "expect": {"snapshot": True}}]}
    suite = write_yaml("out/t.yaml", test)
    mcprove("test", suite, "--update-snapshots", "--save-transcript", "out/run.jsonl", env=env)
    mcprove("init", "--output", "out/suite", "--", *server, env=env)
    assert env["CARD"] not in written("out") and "58203917" not in written("out")
    mcprove("test", "out", env=env)
    assert "another than the saved one" in mcprove("test", suite, env={"CARD": "1111"}, status=1).stdout
    replayed = mcprove("call", "get_card", "--", BINARY, "mock", "out/run.jsonl").stdout
    assert json.loads(replayed) == {"pin": 999000999, "password": 999000999, "limit": 250000}
