"""The GitHub Action's steps and the GitLab example's scripts, run here against servers on the TypeScript SDK."""

import json
import os
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from action_harness import ACTION, LINUX, RELEASES, Job, serving_releases, stand_in_cargo, write_program
from harness import ENV, INSTALLED, ROOT, SERVERS, TS_PEER, free_port, mcprove, run, write_yaml

SERVER = shlex.join(map(str, TS_PEER))
REPORTS = ["badge.json", "badge.svg", "junit.xml", "mcprove.sarif", "report.html", "report.json"]


@pytest.fixture
def releases():
    with serving_releases() as server:
        yield server


@pytest.fixture
def job(tmp_path_factory, releases):
    releases.publish("v0.1.0")
    return Job(tmp_path_factory.mktemp("job"), releases.url)


@pytest.fixture
def url(peer):
    """A server that is already running, for tests that need not wait for one to start."""
    return peer("ts", "http")[0]


def write_suite(path="mcp-tests/sums.yaml", **sums):
    """A test for each name, which expects 1 + 2 to be its value, or is skipped if that is None."""
    tests = [
        {
            "name": name,
            "skip": value is None,
            "steps": [{"tool": "add", "args": {"a": 1, "b": 2}, "expect": {"json": {"sum": value}}}],
        }
        for name, value in sums.items()
    ]
    return write_yaml(path, {"tests": tests})


def read_report(use, name="report.json"):
    return json.loads(Path(use.outputs["reports"], name).read_text())


def test_no_expression_is_pasted_into_a_script():
    example = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())
    steps = ACTION["runs"]["steps"] + example["jobs"]["mcprove"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts and not [script for script in scripts if "${{" in script]


def test_the_manual_names_every_input_and_output():
    manual = (ROOT / "docs/ci.md").read_text()
    assert not [name for name in ACTION["inputs"] | ACTION["outputs"] if f"`{name}`" not in manual]


@pytest.mark.parametrize(
    ("runner", "restricted", "is_changed"),
    [("github-hosted", 1, True), ("github-hosted", 0, False), ("self-hosted", 1, False)],
)
def test_user_namespaces_are_allowed_only_on_a_throwaway_machine(job, url, runner, restricted, is_changed):
    write_program(job.tools / "sysctl", f"#!/bin/sh\necho {restricted}\n")
    write_program(job.tools / "sudo", '#!/bin/sh\necho "sudo $*"\nexit 1\n')
    job.env["RUNNER_ENVIRONMENT"] = runner
    write_suite(one=3)
    log = job.use(server=url).log
    assert ("kernel.apparmor_restrict_unprivileged_userns=0" in log) == is_changed
    assert ("may have no sandbox" in log) == is_changed


def test_a_pass(job):
    write_suite(one=3, two=3, later=None)
    use = job.use(suite="mcp-tests", server=SERVER, badge="site/status.json")
    assert use.counts == ["2", "0", "1", "3"]
    assert list(use.uploads.values()) == [REPORTS]
    assert "2 tests passed" in use.summary and "::error" not in use.log
    assert json.loads(Path("site/status.json").read_text())["message"] == "passing"
    assert sorted(os.listdir()) == ["mcp-tests", "site"]
    assert shutil.which("mcprove", path=job.env["PATH"]).startswith(job.env["RUNNER_TEMP"])


def test_a_missed_threshold(job, url):
    write_suite(one=3, two=3, three=3, wrong=4)
    assert job.use(1, server=url).cause == "Failed: 1 test failed"
    missed = job.use(1, server=url, threshold=80, artifact_name="node 20")
    assert missed.cause == "Failed: 75%25 passed, under the threshold of 80%25"
    assert missed.counts == ["3", "1", "0", "4"]
    assert missed.uploads == {"node 20": REPORTS}
    assert "wrong" in missed.summary and "::error file=mcp-tests/sums.yaml," in missed.log
    assert read_report(missed, "badge.json")["message"] == "failing"
    met = job.use(server=url, threshold=75, upload="false")
    assert (met.counts, met.uploads) == (missed.counts, {})


def test_a_regression(job, url):
    write_suite(one=3, known=4)
    mcprove("test", "--server", url, "--save-baseline", "baseline.json", status=1)
    inputs = {"server": url, "baseline": "baseline.json", "fail_on_regression": "true"}
    assert job.use(**inputs).counts == ["1", "1", "0", "2"]
    assert "threshold of 100" in job.use(1, threshold=100, **inputs).cause
    write_suite(one=5, known=3)
    worse = job.use(1, **inputs)
    assert (worse.cause, worse.counts) == ("Failed: 1 regression", ["1", "1", "0", "2"])
    assert list(worse.uploads.values()) == [REPORTS]


def test_check_counts_gates_and_fails_on_an_error(job, url):
    assert job.use(command="check", server=url, args="--gates protocol,prompts").counts == ["2", "0", "3", "5"]
    faulty = {"command": "check", "server": shlex.join(["node", str(INSTALLED / "faults.mjs"), "eval-filter"])}
    quick = "--gates protocol,security --protocol 2025-11-25"
    use = job.use(1, args=quick, **faulty)
    assert (use.cause, use.counts) == ("Failed: 1 error", ["1", "1", "3", "5"])
    assert "error" in [result["level"] for result in read_report(use, "mcprove.sarif")["runs"][0]["results"]]
    assert list(use.uploads.values()) == [REPORTS]
    job.use(args=quick, baseline=Path(use.outputs["reports"], "report.json"), fail_on_regression="true", **faulty)


def test_compare_fails_on_a_change_of_behaviour(job):
    shop = shlex.join(["python", str(SERVERS / "shop/server.py")])
    assert "base or base-ref" in job.use(2, command="compare", server=shop).cause
    use = job.use(1, command="compare", base=shop, server=f"env CHANGE=no_get_order {shop}", args="--tool list_orders")
    assert use.cause == "Failed: 1 error"


def test_inputs_reach_mcprove_as_they_are(job):
    odd = "-a b; touch ran $(touch ran) `touch ran` & 'c' * $HOME"
    folder = Path(odd)
    write_suite(folder / odd / "sums.yaml", **{"a * $HOME": 3, "left out": 4})
    write_yaml(folder / f"{odd} data/note.yaml", "")
    # The server starts only if its argument, the fixture and the variable have all arrived.
    write_program(folder / "start", f'#!/bin/sh\ntest -f "$1/note.yaml" && test "$2" = "$WORD" && exec {SERVER}\n')
    use = job.use(
        working_directory=odd,
        suite=odd,
        fixture=f"{odd} data",
        server=shlex.join(["./start", "{{fixture}}", odd]),
        args=f"--filter 'a * $HOME'\n--env \"WORD={odd}\"\n",
        badge=f"{odd}.svg",
        artifact_name=odd,
    )
    assert (use.counts, list(use.uploads)) == (["1", "0", "0", "1"], [odd])
    assert "passing" in (folder / f"{odd}.svg").read_text()
    assert not list(Path().rglob("ran"))


def test_the_timeout_input_beats_the_configuration_only_when_given(job, url):
    mcprove("dump", url, "--output", "contract.json")
    write_yaml("mcprove.yaml", {"timeout": "50ms"})
    write_yaml("stubs.yaml", {"stubs": [{"tool": "add", "delay": "1s", "json": {"sum": 3}}]})
    write_suite(one=3)
    slow = "mcprove mock contract.json --stubs stubs.yaml"
    # On a busy machine, connecting may time out before the call does.
    job.use((1, 3), server=slow)
    job.use(server=slow, timeout="30s")


def test_a_later_use_never_sees_earlier_reports(job, url):
    write_suite(one=3)
    first = job.use(server=url)
    Path("broken.yaml").write_text("name: broken\nstepz: []\n")
    broken = job.use(2, server=url, suite="broken.yaml")
    assert "broken.yaml:2:1" in broken.cause and "broken.yaml:2:1" in broken.summary
    assert set(broken.outputs.values()) == {""} and not broken.uploads
    untested = job.use(3, server="./no-such-server")
    assert untested.cause == "Not tested: no connection to the server"
    assert untested.outputs["passed"] == "0" and list(untested.uploads.values()) == [REPORTS]
    assert untested.uploads.keys() != first.uploads.keys()
    assert read_report(first)["verdict"] == "passed"


@pytest.mark.parametrize(
    ("inputs", "status", "cause"),
    [
        ({"command": "fuzz\n::warning::two"}, 2, 'not "fuzz%0A::warning::two"'),
        ({"command": "check", "suite": "mcp-tests"}, 2, "suite and fixture"),
        ({"fail_on_regression": "yes"}, 2, "fail-on-regression must be true or false"),
        ({"fail_on_regression": "true"}, 2, "--baseline"),
        ({"threshold": "most"}, 2, "from 0 to 100"),
        ({"timeout": "soon"}, 2, "--timeout"),
        ({"badge": "true"}, 2, ".json or .svg"),
        ({"artifact_name": "a\npassed=9"}, 2, "one line"),
        ({"working_directory": "missing"}, 2, "is no folder"),
        ({"args": "--filter 'a"}, 2, "unclosed quote"),
        ({"args": "--help"}, 3, "wrote no report"),
        ({"version": "../0.1.0"}, 2, "is not a version"),
    ],
)
def test_a_bad_input_fails_with_its_cause(job, inputs, status, cause):
    use = job.use(status, **inputs)
    assert cause in use.cause and "not tested" in use.summary


@pytest.fixture
def installed(job, url):
    """Uses the Action for a passing suite, and says where the binary that ran came from."""
    write_suite(one=3)

    def origin(**inputs):
        lines = job.use(server=url, **inputs).log.splitlines()
        (origin,) = {line.removeprefix("origin: ") for line in lines if line.startswith("origin: ")}
        return origin

    return origin


def test_the_release_that_was_asked_for_is_installed(job, releases, installed):
    releases.publish("v0.2.0")
    assert installed() == f"v0.2.0 {LINUX}"
    assert installed(version="0.1.0") == f"v0.1.0 {LINUX}"
    releases.pages.clear()
    assert installed(version="v0.2.0") == f"v0.2.0 {LINUX}"
    assert not job.cargo_log.read_text()


@pytest.mark.parametrize(
    ("system", "processor", "triple", "program"),
    [
        ("Linux", "ARM64", "aarch64-unknown-linux-gnu", "mcprove"),
        ("macOS", "X64", "x86_64-apple-darwin", "mcprove"),
        ("macOS", "ARM64", "aarch64-apple-darwin", "mcprove"),
        ("Windows", "X64", "x86_64-pc-windows-msvc", "mcprove.exe"),
    ],
)
def test_each_platform_gets_its_archive(job, releases, installed, system, processor, triple, program):
    releases.publish("v0.2.0", triple, program)
    job.env |= {"RUNNER_OS": system, "RUNNER_ARCH": processor}
    write_program(job.tools / "cygpath", '#!/bin/sh\necho "$2"\n')
    assert installed() == f"v0.2.0 {triple}"


@pytest.mark.parametrize(
    ("version", "pages", "cause"),
    [
        ("latest", {"/storage/v0.1.0": "/storage/v0.0.1"}, f"The checksum of mcprove-{LINUX}.tar.gz is"),
        ("latest", {f"{RELEASES}/download/v0.1.0/SHA256SUMS": b""}, "has no checksum for"),
        ("latest", {f"{RELEASES}/download/v0.1.0/SHA256SUMS": 404}, "with the file SHA256SUMS"),
        ("latest", {"/storage/v0.1.0": 403}, "HTTP 403"),
        ("latest", {f"{RELEASES}/latest": 403}, "HTTP 403"),
        ("latest", {f"{RELEASES}/latest": "/login", "/login": b"Sign in"}, "Cannot find the latest release"),
        ("9.9.9", {}, "no public release v9.9.9"),
    ],
)
def test_a_release_that_cannot_be_verified_is_not_replaced(job, releases, version, pages, cause):
    releases.publish("v0.0.1")
    releases.publish("v0.1.0")
    releases.pages |= pages
    assert cause in job.use(2, version=version).cause
    assert not job.cargo_log.read_text() and not os.listdir(job.env["RUNNER_TEMP"])


def test_a_network_error_does_not_lead_to_a_build(job):
    job.github["github.server_url"] = f"http://127.0.0.1:{free_port()}"
    assert "Cannot fetch" in job.use(2).cause
    assert not job.cargo_log.read_text()


@pytest.mark.parametrize("lack", ["no release", "private", "used by path", "other platform"])
def test_without_a_release_the_checkout_is_built_once(job, releases, installed, lack):
    if lack == "no release":
        releases.pages = {f"{RELEASES}/latest": RELEASES, RELEASES: b"No releases"}
    elif lack == "private":
        releases.pages.clear()
    elif lack == "used by path":
        job.github["github.action_repository"] = ""
    else:
        job.env["RUNNER_ARCH"] = "ARM"
    assert "0.1.0" in job.use(2, version="0.1.0").cause
    assert installed() == installed(version="source") == "cargo"
    (call,) = job.cargo_log.read_text().splitlines()
    assert call.startswith(f"{ROOT}: install --locked --path crates/mcprove --root ")


def test_a_failed_build_fails_the_job(job):
    write_program(job.tools / "cargo", "#!/bin/sh\nexit 101\n")
    assert "Cannot build mcprove" in job.use(2, version="source").cause


def test_the_gitlab_example(tmp_path, tmp_path_factory):
    pipeline = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())
    tools = tmp_path_factory.mktemp("tools")
    stand_in_cargo(tools)
    write_program(tools / "npm", "#!/bin/sh\n")
    Path("server.js").write_text(f"import({json.dumps(TS_PEER[1].as_uri())});\n")
    env = {
        "PATH": os.pathsep.join([str(tools), ENV["PATH"]]),
        "CI_PROJECT_DIR": str(tmp_path),
        "MCPROVE_GIT": ROOT.as_uri(),
        # One revision is quicker to check than five.
        "MCPROVE_PROTOCOL": "2025-11-25",
    }

    def run_script(job, status=0):
        return run("bash", "-ec", "\n".join(job.get("before_script", []) + job["script"]), env=env, status=status)

    def failures(name, status=0):
        job = pipeline[pipeline[name]["extends"]] | pipeline[name]
        shutil.rmtree("reports", ignore_errors=True)
        assert "origin: cargo" in run_script(job, status).stdout
        return int(ElementTree.parse(job["artifacts"]["reports"]["junit"]).getroot().get("failures"))

    run_script(pipeline["build-mcprove"])
    assert all(map(os.path.isfile, pipeline["build-mcprove"]["artifacts"]["paths"]))
    write_suite(one=3)
    mcprove("test", "--save-baseline", "mcp-baseline.json", "--", *TS_PEER, env=env)
    assert failures("mcp-test") == failures("mcp-check") == 0
    write_suite(one=4)
    assert failures("mcp-test", status=1) == 1
