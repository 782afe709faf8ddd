"""Reports and suites fit their schemas. Every JSON report is checked as it is read, in harness.report."""

import json
from xml.etree import ElementTree

import pytest
import xmlschema
import yaml

from harness import DATA, MODULES, ROOT, assert_fits, mcprove, needs_data, report, write_yaml, zoo

JUNIT_SCHEMA = MODULES / "mocha-junit-reporter/test/resources/jenkins-junit.xsd"
SARIF_SCHEMA = MODULES / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
AWKWARD = '<b>&amp;]]> "{0}" \x1b[31m\x00\ufffe 東'

RUNS = {
    "passed check": ["check", "--gates", "1", *zoo("clean-modern-stdio")],
    "failed check": ["check", "--demo"],
    "control characters": ["check", "--strict", *zoo("hostile-control-characters")],
    "no connection": ["check", "--", "false"],
    "suite": ["test", "suite", "--coverage", "--mutate", "--trials", "2", *zoo("decoy-echo")],
}


@pytest.mark.parametrize("name", RUNS)
def test_junit_and_sarif_fit_their_schemas(name, tmp_path):
    def echo(expected):
        return {"assert": {"tool": "echo_text", "args": {"message": AWKWARD}, "expect": {"contains": [expected]}}}

    write_yaml("suite/pass.yaml", {"name": f"passes {AWKWARD}", **echo("<b>")})
    write_yaml("suite/fail.yaml", {"name": f"fails {AWKWARD}", **echo("absent")})
    write_yaml("suite/skip.yaml", {"name": f"skipped {AWKWARD}", "skip": True, **echo("<b>")})
    command, *args = RUNS[name]

    result = report(command, "--report", "junit.xml", "--report", "report.sarif", *args, status=(0, 1, 3))

    sarif = json.loads((tmp_path / "report.sarif").read_text())
    assert_fits(sarif, SARIF_SCHEMA)
    failed = result["verdict"] != "passed"
    assert failed == (name != "passed check")
    assert any(it["level"] != "note" for it in sarif["runs"][0]["results"]) == failed
    assert bool(ElementTree.parse("junit.xml").findall(".//failure")) == failed
    assert [error.reason for error in xmlschema.XMLSchema(JUNIT_SCHEMA).iter_errors("junit.xml")] == []


def assert_suites_fit(folder):
    files = sorted(folder.rglob("*.yaml"))
    assert files
    for file in files:
        for document in yaml.safe_load_all(file.read_text()):
            # An unquoted date is a string to mcprove, as in YAML 1.2.
            assert_fits(json.loads(json.dumps(document, default=str)), ROOT / "schemas/suite.json", name=file)


@needs_data
def test_mcp_assert_files_fit_the_suite_schema():
    assert_suites_fit(DATA / "assert-suites")


def test_examples_fit_their_schemas():
    assert_suites_fit(ROOT / "examples/suites")
    assert_fits(yaml.safe_load((ROOT / "examples/mcprove.yaml").read_text()), ROOT / "schemas/config.json")


def test_written_tests_fit_the_suite_schema(tmp_path):
    mcprove("init", "--output", "suite", *zoo("tripwire"))
    mcprove("check", "--gates", "security", "--emit-tests", "suite/found", *zoo("sql-injection"), status=1)
    assert_suites_fit(tmp_path / "suite")
