"""What a user sees of exploring: the report, the map, and the tests that are written."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from harness import ROOT, SERVERS, findings, mcprove, report, write_yaml

LEDGER = ["--", sys.executable, SERVERS / "ledger.py"]
REALLY = ["--sandbox", "off", "--allow", "*"]
BEHAVIOUR = ["--gates", "behaviour", "--budget", "10m", *REALLY]
KEPT_MAP = ROOT / "crates/mcprove/tests/formats/v1/map.yaml"
IGNORES_UPDATES = {"VARIANT": "update_ignored"}


def outcomes(result):
    (kind,) = result["tested"]["kinds"]
    return {it["fault"]: it["outcome"] for it in kind["properties"]}


def gate_3(result):
    return next(it for it in result["gates"] if it["number"] == 3)


def test_a_fault_reads_as_numbered_calls_beside_what_was_tested():
    files = ["--save-transcript", "run.jsonl", "--report", "r.json", "--report", "r.html", "--report", "r.md"]
    shown = mcprove("check", *BEHAVIOUR, *files, *LEDGER, env=IGNORES_UPDATES, status=1).stdout
    result = report("check", "--gates", "behaviour", "run.jsonl", status=1)
    assert result["tested"] == json.loads(Path("r.json").read_text())["tested"]
    assert (outcomes(result)["update"], outcomes(result)["lost"]) == ("failed", "held")

    steps = next(it for it in result["findings"] if it["rule"] == "update-wrong")["steps"]
    update = next(it for it in steps if it["name"] == "update_customer")
    (wrong,) = [it for it in steps if it.get("is_wrong")]
    assert update["arguments"]["id"] == json.loads(steps[0]["answer"])["id"]
    assert update["arguments"]["name"] in wrong["expected"][0]
    assert "1. create_customer {" in shown and f"✗ {wrong['answer']}" in shown
    assert "failed: updates" in shown
    assert 'class="wrong"' in Path("r.html").read_text()
    assert "| updates | failed |" in Path("r.md").read_text()

    mcprove("check", *BEHAVIOUR, "--report", "fixed.json", *LEDGER)
    assert outcomes(report("report", "fixed.json"))["update"] == "held"
    assert outcomes(report("report", "fixed.json", "r.json"))["update"] == "failed"


@pytest.mark.parametrize(
    ("tools", "checked"),
    [(["create_customer"], "partly"), (["create_customer", "list_customers"], "fully"), (["get_company"], "fully")],
)
def test_gate_3_has_no_tick_if_nothing_that_is_written_was_tested(tools, checked):
    result = report("check", *BEHAVIOUR, *LEDGER, *tools, status=0)
    assert gate_3(result)["checked"] == checked
    assert any(it["subject"] == "what it stores" for it in result["skipped"]) == (checked == "partly")


def test_a_map_is_shown_saved_corrected_and_given_back():
    shown = mcprove("map", *REALLY, "--output", "map.yaml", *LEDGER).stdout
    assert "update_customer (seen in an experiment)" in shown and "fields: name, email" in shown
    saved = yaml.safe_load(Path("map.yaml").read_text())
    (kind,) = saved["kinds"]
    kind.update(name="client", uses=[it for it in kind["uses"] if it["role"] != "change"])
    write_yaml("maps/own.yaml", saved)
    write_yaml("maps/mcprove.yaml", {"map": "own.yaml"})
    for giving in (["--map", "maps/own.yaml"], ["--config", "maps/mcprove.yaml"]):
        result = report("check", *BEHAVIOUR, *giving, *LEDGER, env=IGNORES_UPDATES)
        assert result["tested"]["kinds"][0]["name"] == "client"
        assert "update-wrong" not in [it["rule"] for it in result["findings"]]


def test_the_kept_map_opens_whole():
    mcprove("map", *REALLY, "--map", KEPT_MAP, "--output", "again.json", *LEDGER)
    assert json.loads(Path("again.json").read_text()) == yaml.safe_load(KEPT_MAP.read_text())


@pytest.mark.parametrize("command", ["check", "fuzz", "init", "map"])
@pytest.mark.parametrize(
    ("use", "said"),
    [
        ({"role": "make", "call": {"operation": "create_custmer"}}, "create_customer"),
        ({"role": "brew", "call": {"operation": "create_customer"}}, "unknown variant `brew`"),
    ],
)
def test_a_wrong_map_is_a_usage_error(command, use, said):
    write_yaml("bad.yaml", {"mcprove_map": 1, "kinds": [{"name": "customer", "uses": [use]}]})
    told = mcprove(command, *REALLY, "--map", "bad.yaml", *LEDGER, status=2).stderr
    assert "bad.yaml" in told and said in told


@pytest.mark.parametrize(
    ("env", "rule"),
    [({"VARIANT": "updates_nobody"}, "parameter-wrong"), (IGNORES_UPDATES | {"SUMMARY": "1"}, "update-wrong")],
    ids=["no refusal", "summary"],
)
def test_an_emitted_test_fails_until_the_fault_is_fixed(env, rule):
    result = report("check", *BEHAVIOUR, "--map", KEPT_MAP, "--emit-tests", "found", *LEDGER, env=env)
    fault = next(it for it in findings(result, "error", "warning") if it["rule"] == rule)
    (test,) = Path("found").glob(f"*-{fault['fingerprint'][:6]}.yaml")
    mcprove("test", test, env=env, status=1)
    mcprove("test", test, env=env | {"VARIANT": ""})


@pytest.mark.parametrize("summary", ["", "1"])
def test_init_without_a_sandbox_writes_a_suite_that_passes_again_and_can_fail(summary):
    env = {"DB": str(Path("store.db").resolve()), "SUMMARY": summary}
    mcprove("init", *REALLY, "--map", KEPT_MAP, "--output", "suite", *LEDGER, env=env)
    for _ in range(2):
        assert {it["status"] for it in report("test", "suite", env=env, status=0)["cases"]} == {"pass"}
    mcprove("test", "suite", env=env | IGNORES_UPDATES, status=1)


def test_init_pins_an_old_date_and_not_todays():
    mcprove("init", "--sandbox", "off", "--output", "suite", *LEDGER, "get_company")
    (test, *_) = yaml.safe_load(Path("suite/get_company.yaml").read_text())["tests"]
    assert test["steps"][0]["expect"]["json"]["date"] == {"$type": "string"}
    mcprove("test", "suite")
    mcprove("test", "suite", env={"FOUNDED": "2020-02-28"}, status=1)
