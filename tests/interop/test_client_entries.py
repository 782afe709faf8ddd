"""Each client's configuration passes `check`, and as FILE#NAME starts its server as that client would."""

import json
import sys
from pathlib import Path

import pytest

from harness import SERVERS, brief, findings, mcprove, report
from mock_harness import mocking

ENV = {"OWL": "barn", "MCPROVE_INPUT_MY_OWL": "snowy"}
# It notes its first argument and a variable, and then serves.
SHOW = f'echo "$1|$SEEN" > seen; exec {sys.executable} {SERVERS}/plain.py'


def entry(word, **more):
    return {"command": "sh", "args": ["show.sh", word], **more}


CONFIGS = {
    "claude_desktop_config.json": ({"mcpServers": {"n": entry("${OWL}", env={"SEEN": "$OWL"})}}, "${OWL}|$OWL"),
    ".mcp.json": ({"n": entry("${CLAUDE_PLUGIN_ROOT}", env={"SEEN": "${NO_OWL:-tawny}"})}, "HERE|tawny"),
    ".claude.json": ({"projects": {p: {"mcpServers": {"n": entry(p)}} for p in ("/other", "HERE")}}, "HERE|"),
    ".vscode/mcp.json": (
        {"servers": {"n": entry("${workspaceFolder}${/}${input:my-owl}", envFile="${workspaceFolder}/.env")}},
        "HERE/snowy|from a file",
    ),
    ".cursor/mcp.json": ({"mcpServers": {"n": entry("${env:OWL}", envFile=".env", env={"SEEN": "own"})}}, "barn|own"),
    ".gemini/settings.json": ({"mcp": {"allowed": ["n"]}, "mcpServers": {"n": entry("$OWL")}}, "barn|"),
    "opencode.json": (
        {"mcp": {"n": {"command": ["sh", "show.sh", "{env:OWL}"], "environment": {"SEEN": "{file:o}"}}}},
        "barn|eagle",
    ),
    ".zed/settings.json": ({"context_servers": {"n": entry("$OWL"), "extension": {"settings": {}}}}, "$OWL|"),
    ".codex/config.toml": ('[mcp_servers.n]\ncommand = "sh"\nargs = ["show.sh", "$OWL"]\nenv = {SEEN = "x"}', "$OWL|x"),
}


def write(name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text.replace("HERE", str(Path.cwd())))


@pytest.mark.parametrize("name", CONFIGS)
def test_one_file_serves_both(name):
    config, seen = CONFIGS[name]
    files = {name: config, "show.sh": SHOW, ".env": '# a note\nSEEN="from a file"', "o": "eagle\n"}
    for file, content in files.items():
        write(file, content)
    result = report("check", name, status=0)
    assert [it["kind"] for it in result["artifacts"]] == ["client-config"] and brief(findings(result, "error")) == []
    mcprove("call", "echo", f"{name}#n", env=ENV)
    assert Path("seen").read_text().strip() == seen.replace("HERE", str(Path.cwd()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_env_file_is_read_as_it_is_really_saved(encoding):
    write(".cursor/mcp.json", {"mcpServers": {"n": entry("", envFile=".env")}})
    write("show.sh", SHOW)
    Path(".env").write_text('SEEN="one $line\nand #2" # a "note"\r\nexport OTHER=1\r\n', encoding=encoding)
    mcprove("call", "echo", ".cursor/mcp.json#n")
    assert Path("seen").read_text() == "|one $line\nand #2\n"
    Path(".env").write_text('OTHER=1\nSEEN="never closed\n')
    assert ".env:2:" in mcprove("call", "echo", ".cursor/mcp.json#n", status=2).stderr


@pytest.mark.parametrize(
    ("word", "named"),
    [("${env:NO_OWL}", "NO_OWL is not set"), ("${input:key}", "MCPROVE_INPUT_KEY"), ("${config:a.b}", "${config:a.b}")],
)
def test_a_value_that_cannot_be_had_is_named(word, named):
    write(".vscode/mcp.json", {"servers": {"n": entry(word)}})
    said = mcprove("call", "echo", ".vscode/mcp.json#n", status=2).stderr
    assert named in said and "mcp.json:1:" in said


TOOLS = [{"name": "get", "description": "Gets the entry.", "inputSchema": {"type": "object"}}]


@pytest.mark.parametrize("saved", [TOOLS, {"tools": TOOLS}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}])
def test_a_saved_list_is_a_contract(saved):
    write("saved.json", saved)
    write("none.json", {"tools": []})
    assert [it["name"] for it in report("check", "saved.json", status=0)["tools"]] == ["get"]
    assert "get" in mcprove("diff", "saved.json", "none.json", status=1).stdout
    mcprove("call", "get", "--", "mcprove", "mock", "saved.json")


def test_an_unknown_file_is_said_to_be_so():
    write("api.json", {"openapi": "3.1.0", "servers": [{"url": "/v1"}]})
    assert "mcprove reads" in mcprove("check", "api.json", status=2).stderr


@pytest.mark.parametrize("name", ["plugin.json", ".codex-plugin/plugin.json", ".claude-plugin/marketplace.json"])
def test_another_vendors_manifest_is_passed_over_by_name(name):
    write(name, {"name": "notes", "skills": "skills/"})
    Path("skills").mkdir()
    write("skills/notes/SKILL.md", "---\nname: notes\ndescription: Keeps notes. Use it to save one.\n---\nSave it.")
    result = report("check", ".", status=0)
    assert [it["subject"].removeprefix("./") for it in result["skipped"]] == [name]


@pytest.mark.parametrize(
    ("started", "place"),
    [({"args": ["show.sh"]}, "."), ({"args": ["show.sh"], "cwd": "tools"}, "tools"), ({"args": ["~/show.sh"]}, "home")],
)
def test_an_entry_of_vs_code_starts_as_it_does_there(started, place):
    Path("project").mkdir()
    write(f"project/{place}/show.sh", SHOW.replace("$1|$SEEN", "$PATH").replace("seen", "HERE/seen"))
    server = {"command": "sh", "env": {"PATH": "/opt/notes"}} | started
    write("project/.vscode/mcp.json", {"servers": {"n": server}})
    env = {"HOME": str(Path("project/home").resolve()), "PATH": "/usr/bin:/bin"}
    mcprove("call", "echo", "project/.vscode/mcp.json#n", env=env)
    assert Path("seen").read_text() == "/usr/bin:/bin:/opt/notes\n"


def test_a_missing_folder_is_not_blamed_on_the_command():
    write(".mcp.json", {"mcpServers": {"n": entry("", cwd="absent")}})
    assert "there is no folder absent" in mcprove("call", "echo", ".mcp.json#n", status=3).stderr


def test_a_server_may_be_named_by_its_base_url():
    write("saved.json", TOOLS)
    with mocking("http", "saved.json") as url:
        write("config/mcporter.json", {"mcpServers": {"n": {"baseUrl": url}}})
        report("check", "config/mcporter.json", status=0)
        mcprove("call", "get", "config/mcporter.json#n")


def test_settings_with_no_server_are_still_a_clients():
    write(".gemini/settings.json", {"context": {"fileName": ["AGENTS.md"]}})
    assert brief(findings(report("check", ".gemini/settings.json", status=0), "error", "warning")) == []


def test_a_search_passes_over_lookalikes():
    write(".cursor/mcp.json", {"mcpServers": {"n": entry("")}})
    write("data/mcp.json", {"topic": "mcp", "fields": {"method": {"kind": "text"}}})
    write("test-fixtures/SKILL.md", "Broken on purpose.")
    assert [it["kind"] for it in report("check", ".", status=0)["artifacts"]] == ["client-config"]
