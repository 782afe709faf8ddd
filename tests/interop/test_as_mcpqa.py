"""`mcprove as mcpqa`: its commands and flags."""

import json
import re
import uuid
from pathlib import Path

import pytest

from dashboard_harness import Dashboard
from harness import BINARY, ROOT, TS_PEER, free_port, run
from mcpqa_harness import WARNS, configured, gates, mcpqa, nameless, skill, validators, verdicts
from mock_harness import call, listening, use
from switching_harness import (
    ERASE,
    TOKEN,
    UNMARKED,
    called,
    link,
    load,
    mock_args,
    running,
    said,
    script,
    server,
    starts,
    text_under,
)

BASELINES = Path("reports/baselines")


def test_an_sdk_server_gets_a_report_in_the_old_shape_through_a_link():
    program = link("mcpqa")
    assert "0.1.0" in run(program, "--version").stdout
    run(program, "run", "--server-cmd", "node", "--server-args", TS_PEER[1], "--gates", "9,10")
    report = load("reports/latest.json")
    assert report == load(f"reports/mcpqa-{uuid.UUID(report['pipelineId'])}.json")
    assert set(report) == set("pipelineId serverTarget overallSeverity startedAt completedAt".split()) | {
        "configSnapshot",
        "gateResults",
    }
    assert [(it["gateNumber"], it["gateName"], it["severity"]) for it in report["gateResults"]] == [
        (9, "Resources Validation", "pass"),
        (10, "Prompts Validation", "pass"),
    ]
    gate = report["gateResults"][0]
    assert set(gate) == set(
        "gateNumber gateName severity durationMs startedAt completedAt metadata validatorResults".split()
    )
    assert set(gate["validatorResults"][0]) == set("validatorName severity message details durationMs evidence".split())


def test_the_usual_gates_have_the_old_validators_and_call_no_writer_and_no_model(model):
    llm = {"provider": "openai", "baseUrl": model.url, "apiKey": TOKEN}
    configured("--server-cmd", server(tools=[WARNS, ERASE, UNMARKED]), gates=validators(4, llm=llm))
    table = (ROOT / "docs/switching.md").read_text()
    names = set(re.findall(r"^\| [123] \| ([a-z-]+) \|", table, re.MULTILINE))
    assert len(names) == 24 and names <= set(verdicts())
    assert (list(gates()), called(), model.requests) == ([1, 2, 3], {"search notes"}, [])
    assert verdicts()["tool-name"] == "warn"
    assert TOKEN not in text_under("reports")


def test_the_command_is_split_and_its_arguments_follow_it():
    mcpqa("run", "--server-cmd", f"{script('dead', 'echo $# $* > seen')} one", "--server-args", "--two,a b", status=1)
    assert Path("seen").read_text() == "3 one --two a b\n"
    assert list(gates()) == [0] and load("reports/latest.json")["overallSeverity"] in ("fail", "error")


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_headers_reach_a_url_and_stay_out_of_the_reports(transport):
    with listening(*mock_args(), "--require-token", TOKEN) as url:
        url = url.removesuffix("mcp") + "sse" if transport == "sse" else url
        line = ["run", "--gates", 1, "--server-url", url, "--headers", json.dumps({"Authorization": f"Bearer {TOKEN}"})]
        done = mcpqa(*line, "--transport", transport, "--debug")
        assert TOKEN not in said(done) + text_under("reports")
        mcpqa(*line, "--transport", "sse" if transport == "http" else "http", status=1)


def test_each_path_runs_its_gate_and_lenient_mode_runs_them_all():
    paths = ["--extension-path", nameless("extension", "manifest.json")]
    paths += ["--package-path", nameless("package", "package.json"), "--skill-path", skill()]
    mcpqa("run", *paths, "--mode", "lenient", "--output-dir", "out", status=1)
    assert (gates("out")[6], gates("out")[7]) == ("pass", "fail") and gates("out")[8] in ("warn", "fail")
    assert not Path("reports").exists()
    mcpqa("run", *paths, status=1)
    assert gates()[7] == "fail" and gates().get(8, "skip") == "skip"


def test_a_path_is_not_ignored_when_gates_leaves_its_gate_out():
    mcpqa("run", "--server-cmd", server(), "--gates", 1, "--skill-path", skill("Bad Name"), status=1)
    assert gates() == {1: "pass", 6: "fail"}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("run", "--server-cmd"),
        ("run --nonsense", "--nonsense"),
        ("run --config absent", "absent"),
        ("run --skill-path absent", "absent"),
        ("run --server-cmd ./server --enable-write-tests", "--enable-write-tests"),
        ("run --transport mock", "mock"),
        ("run --server-cmd ./server --gates 99", "99"),
        ("run --server-cmd ./server --gates 6", "6"),
        ("run --server-cmd ./server --mode gentle", "--mode"),
        ("run --server-cmd ./server --transport sse", "transport"),
        ("run --server-url http://127.0.0.1:1/mcp --headers nonsense --dry-run", "--headers"),
        ("run --server-url http://127.0.0.1:1/mcp --server-args a,b --dry-run", "--server-args"),
        ("validate-config absent", "absent"),
        ("diff contract.json contract.json", "contract.json"),
    ],
)
def test_bad_input_is_named_and_exits_1(line, named):
    server()
    assert named in said(mcpqa(*line.split(), status=1))
    assert starts() == []


def test_a_dry_run_shows_the_plan_and_starts_nothing():
    shown = mcpqa("run", "--server-cmd", server(), "--gates", "2,9", "--mode", "lenient", "--dry-run").stdout
    assert "./server" in shown and "lenient" in shown and re.search(r"2, ?9", shown)
    assert starts() == [] and not Path("reports").exists()


@pytest.mark.parametrize("flag", ["--verbose", "--debug"])
def test_verbose_and_debug_show_more(flag):
    line = ["run", "--skill-path", skill("Bad Name"), "--package-path", nameless("package", "package.json")]
    line += ["--mode", "lenient"]
    assert len(mcpqa(*line, flag, status=1).stdout) > len(mcpqa(*line, status=1).stdout) + 20


def test_a_regression_fails_and_leaves_the_baseline():
    line = ["run", "--skill-path", skill()]
    assert "--save-baseline" in mcpqa(*line, "--check-regression", status=1).stderr
    mcpqa(*line, "--save-baseline")
    saved, before = load(BASELINES / "latest.json"), text_under(BASELINES)
    assert set(saved) == {"pipelineId", "serverTarget", "savedAt", "gateScores", "validatorScores"}
    assert set(saved["gateScores"]["6"]) == {"severity", "passCount", "totalCount"}
    assert saved["validatorScores"]["gate6/skill-references"] == {"severity": "pass"}
    mcpqa(*line, "--check-regression")
    skill(body="Read [the guide](references/absent.md).")
    mcpqa(*line)
    assert "skill-references" in mcpqa(*line, "--save-baseline", "--check-regression", status=1).stdout
    skill("Bad Name")
    mcpqa(*line, "--save-baseline", status=1)
    assert text_under(BASELINES) == before


def test_a_validator_that_passed_and_is_now_skipped_has_regressed():
    line = ["--skill-path", skill()]
    mcpqa("run", *line, "--save-baseline")
    done = configured(*line, "--check-regression", gates=validators(6, skill_references={"enabled": False}), status=1)
    assert "skill-references" in done.stdout


def test_two_servers_of_one_program_have_a_baseline_each():
    line = ["run", "--gates", 1, "--server-cmd", server(), "--server-args"]
    mcpqa(*line, "one", "--save-baseline")
    assert "--save-baseline" in mcpqa(*line, "two", "--check-regression", status=1).stderr


def test_a_baseline_under_gatekeepers_own_name_is_read():
    BASELINES.mkdir(parents=True)
    scores = {"gate1/tool-name": {"severity": "pass", "partialCredit": 1}}
    saved = {"pipelineId": "1", "serverTarget": "./server", "savedAt": "", "gateScores": {}, "validatorScores": scores}
    (BASELINES / "baseline-__server.json").write_text(json.dumps(saved))
    line = ["--server-cmd", server(tools=[WARNS]), "--server-args", "one", "--gates", 1, "--check-regression"]
    assert "gate1/tool-name" in mcpqa("run", *line, status=1).stdout


def test_diff_names_what_changed_and_fails_only_if_it_got_worse():
    mcpqa("run", "--skill-path", skill(), "--output-dir", "good")
    mcpqa("run", "--skill-path", skill("Bad Name"), "--output-dir", "bad", status=1)
    assert "skill-frontmatter" in mcpqa("diff", "good/latest.json", "bad/latest.json", status=1).stdout
    assert "skill-frontmatter" in mcpqa("diff", "bad/latest.json", "good/latest.json").stdout
    assert "skill-frontmatter" not in mcpqa("diff", "bad/latest.json", "bad/latest.json").stdout


@pytest.mark.parametrize("folder", ["data", "moved"])
def test_a_pending_review_fails_until_it_is_approved_in_the_dashboard(folder):
    line, port = ["run", "--server-cmd", server(), "--gates", 5], free_port()
    mcpqa(*line, status=1)
    assert verdicts() == {"review-submission": "warn"}
    Path("data").rename(folder)
    flags = ["--db-dir", folder] if folder == "moved" else []
    with running(BINARY, "as", "mcpqa", "dashboard", "--port", port, *flags, stderr=None) as process:
        pages = Dashboard(process)
        assert (pages.port, pages.decide("approve")) == (port, 303)
    Path(folder).rename("data")
    mcpqa(*line)
    assert verdicts() == {"review-submission": "pass"}


def test_mcpqa_server_offers_the_old_tools_within_what_is_allowed():
    command = [str(link("mcpqa-server")), "--allow-dir", skill()]
    asked = [["tools/list", {}], call("validate_skill", path="notes"), call("validate_mcp_server", command=server())]
    listed, allowed, refused = use("v1", command, asked)["results"]
    names = "validate_mcp_server validate_skill validate_extension validate_package get_report list_validators"
    assert set(names.split()) <= {tool["name"] for tool in listed["tools"]}
    assert not allowed.get("isError") and refused["isError"] and starts() == []
