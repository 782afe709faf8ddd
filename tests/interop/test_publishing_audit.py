"""`--audit`, with scripts that stand in for the ecosystems' tools."""

import json
import sys
from pathlib import Path

import pytest

from harness import report
from publishing_harness import cargo, npm, python, write

ID = "GHSA-2222-3333-4444"
STAND_IN = """#!{python}
import json, os, sys
files = {{name: open(name).read() for name in os.listdir() if os.path.isfile(name)}}
json.dump({{"args": sys.argv[1:], "folder": os.getcwd(), "files": files}}, open({log!r}, "w"))
print({output!r})
sys.exit(1)
"""
VIA = {"source": 1, "name": "parser", "title": "Overread", "url": f"https://example.com/{ID}", "severity": "high"}
ADVISORY = {"id": ID, "title": "Overread", "cvss": None}
PARSER = {"name": "parser", "version": "1.0.0"}
LOCKED = '[[package]]\nname = "parser"\nversion = "1.0.0"\n'
TOOLS = {
    "npm": {
        "files": npm(dependencies={"parser": "1.0.0"})
        | {"package-lock.json": {"packages": {"node_modules/parser": PARSER}}, ".npmrc": "audit=false"},
        "args": {"audit", "--json", "--package-lock-only", "--ignore-scripts"},
        "finding": {"auditReportVersion": 2, "vulnerabilities": {"parser": VIA | {"via": [VIA]}}},
        "failure": {"error": {"code": "ENOLOCK", "summary": "No lockfile"}},
        "severity": "error",
    },
    "pip-audit": {
        "files": python('dependencies = ["parser==1.0.0"]\n')
        | {"requirements.txt": "-e .\n--index-url https://example.invalid\nparser==1.0.0\n"},
        "args": {"--no-deps", "--disable-pip"},
        "finding": {"dependencies": [PARSER | {"vulns": [{"id": ID, "fix_versions": ["1.0.1"], "aliases": []}]}]},
        "failure": "Traceback",
        "severity": "warning",
    },
    "cargo-audit": {
        "files": cargo('[dependencies]\nparser = "1"\n') | {"Cargo.lock": LOCKED, ".cargo/audit.toml": ""},
        "args": {"audit", "--json", "--file"},
        "finding": {"vulnerabilities": {"found": True, "list": [{"advisory": ADVISORY, "package": PARSER}]}},
        "failure": {},
        "severity": "warning",
    },
}


def audit(tool, output, *flags):
    write("project", TOOLS[tool]["files"])
    if output is not None:
        script = STAND_IN.format(python=sys.executable, log=str(Path("log").resolve()), output=json.dumps(output))
        (write("bin", {tool: script}) / tool).chmod(0o755)
    result = report("check", "project", *flags, env={"PATH": str(Path("bin").resolve())})
    return [it for it in result["findings"] if it["rule"] == "package-vulnerability"], result["skipped"]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_finding_comes_from_a_run_outside_the_project(tool, tmp_path):
    [finding], skipped = audit(tool, TOOLS[tool]["finding"], "--audit")

    assert ID in finding["message"] and "parser" in finding["message"]
    assert (finding["severity"], skipped) == (TOOLS[tool]["severity"], [])
    call = json.loads(Path("log").read_text())
    assert TOOLS[tool]["args"] <= set(call["args"])
    assert not Path(call["folder"]).is_relative_to(tmp_path) and not Path(call["folder"]).exists()
    assert str(tmp_path) not in str(call["args"])
    assert "parser" in str(call["files"])
    assert [text for text in (".npmrc", "-e .", "--index-url") if text in str(call["files"])] == []


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("case", ["failure", "absent"])
def test_a_tool_that_cannot_run_is_a_skip(tool, case):
    found, [skip] = audit(tool, TOOLS[tool].get(case), "--audit")
    assert found == []
    assert tool.removesuffix("-audit") in str(skip)


def test_no_tool_runs_without_the_flag():
    assert audit("npm", TOOLS["npm"]["finding"])[0] == []
    assert not Path("log").exists()
