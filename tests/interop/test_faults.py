"""`check` finds each planted fault, and blames no correct server."""

import json
import re
import sys

import pytest

from harness import BINARY, INSTALLED, LEGACY, SERVERS, brief, findings, report, run

ENTRIES = json.loads((SERVERS / "sdk/entries.json").read_text())
ZOO = json.loads(run(sys.executable, SERVERS / "zoo/zoo.py", "--list").stdout)
COMMANDS = {"faults.py": [sys.executable, SERVERS / "sdk/faults.py"], "faults.mjs": ["node", INSTALLED / "faults.mjs"]}
# These rules report no more than a warning, which does not fail a run.
ONLY_WARNINGS = ("hidden-instructions", "secret-exposed", "memory-growth", "concurrency")


@pytest.mark.parametrize("name", [entry["name"] for entry in ZOO])
def test_zoo_entry_gets_its_verdict(name):
    done = run(sys.executable, SERVERS / "zoo/score.py", BINARY, name, "--jobs", 1)
    assert re.fullmatch(r"(faults|correct|hostile) (\d+)/\2", done.stdout.strip())


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry['server']}:{entry['entry']}")
def test_server_on_an_official_sdk(entry):
    # No fault here depends on the revision, and each further one costs another start of the server.
    command = [*COMMANDS[entry["server"]], entry["entry"]]
    status = 0 if entry["rule"] in (None, *ONLY_WARNINGS) else 1
    result = report("check", "--seed", "1", "--protocol", LEGACY, "--", *command, status=status)
    found = findings(result, "error", "warning")
    if entry["rule"] is None:
        assert brief(found) == []
    else:
        assert (entry["rule"], entry["subject"]) in [(it["rule"], it["subject"]) for it in found], brief(found)
