"""Time and memory at ten times the usual size: suites, recordings, findings, reports and baselines."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers
from benchmarks.inputs import contracts, recordings, weather
from benchmarks.measure import Line, Settings, medians
from benchmarks.processes import Command, peak_mib, require, run

USUAL = 1_000
# Work that grows in step gives 10 at most, and work that grows with the square gives nearly 100.
MOST = 12
FORMATS = ["json", "xml", "sarif", "md", "html", "txt"]


@dataclass(frozen=True)
class Job:
    arguments: Command
    exit_code: int
    proof: str
    """What the output holds only if all the work was done."""
    output: Path | None = None
    """Where to look for that, if not in stdout."""
    stdin: str = ""


def suite(folder: Path, count: int, expected: str) -> Command:
    """One file, whose tests all pass or all fail, and the server for it."""
    step = {"tool": weather.EXAMPLE.tool, "args": weather.ARGUMENTS, "expect": {"contains": [expected]}}
    path = folder / f"suite-{count}-{expected}.yaml"
    path.write_text("".join(["tests:\n", *(f"- name: t{n}\n  steps: [{json.dumps(step)}]\n" for n in range(count))]))
    return [path, "--reuse-server", "--", peers.mcprove(), "mock", weather.write(folder)]


def flawed_contract(folder: Path, count: int) -> Path:
    """Each tool has an error and a warning of its own."""
    schema = {"type": "object", "properties": {"word": {"type": "text"}}}
    tools = [{"name": f"tool_{n}", "inputSchema": schema | {"title": str(n)}} for n in range(count)]
    return contracts.write_contract(folder / f"flawed-{count}.json", list(tools))


def stubbed_calls(folder: Path, count: int, tools: int) -> Job:
    """Each stub is called once."""
    calls = [{"name": f"tool_{n % tools}", "arguments": {"kind": "any", "key": n}} for n in range(count)]
    stubs = [{"tool": it["name"], "when": it["arguments"], "text": f"answer {n}"} for n, it in enumerate(calls)]
    path = folder / f"stubs-{count}-{tools}.json"
    path.write_text(json.dumps({"stubs": stubs}))
    requests = ({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": it} for n, it in enumerate(calls))
    lines = "".join(f"{json.dumps(it)}\n" for it in requests)
    return Job(["mock", "--stubs", path], 0, f"answer {count - 1}", stdin=lines)


def jobs(folder: Path, count: int) -> dict[str, Job]:
    failing, flawed = suite(folder, count, "snow"), flawed_contract(folder, count)
    recording, [call, *_] = recordings.write(folder, count)
    failures, findings = folder / f"failures-{count}.json", folder / f"findings-{count}.json"
    run([peers.mcprove(), "test", "--report", failures, *failing], folder, exit_code=1)
    run([peers.mcprove(), "check", "--report", findings, flawed], folder, exit_code=1)
    none = folder / "no-findings.json"
    run([peers.mcprove(), "check", "--report", none, weather.write(folder)], folder)
    last_test, last_tool = f"t{count - 1}", f"tool_{count - 1}"
    known: Command = ["--format", "json", "--fail-on-regression", "--baseline"]
    made = {
        "passing tests in one file": Job(["test", *suite(folder, count, "Paris")], 0, last_test),
        "failing tests in one file": Job(["test", *failing], 1, last_test),
        "failing tests against a baseline": Job(["test", *known, failures, *failing], 0, last_test),
        "flawed tools": Job(["check", "--format", "json", flawed], 1, last_tool),
        "flawed tools against a baseline": Job(["check", *known, findings, flawed], 0, last_tool),
        "flawed tools, `diff` of two reports": Job(["diff", "--format", "json", none, findings], 1, last_tool),
        "recorded calls, judged": Job(["check", "--format", "json", recording], 0, call.tool),
        "recorded calls, replayed": Job(["mock", recording, "--strict"], 0, call.answer, stdin=call.request() + "\n"),
        "stubs of one tool, each called": stubbed_calls(folder, count, tools=1),
        "stubs of as many tools, each called": stubbed_calls(folder, count, tools=count),
    }
    for what, report, first in [("failing tests", failures, "t0"), ("flawed tools", findings, "tool_0")]:
        for ending in FORMATS:
            output = folder / f"written.{ending}"
            made[f"{what}, written as .{ending}"] = Job(["report", report, "--report", output], 1, first, output)
    return made


def timed(folder: Path, job: Job, peaks: list[float]) -> Callable[[], float]:
    def watch(pid: int) -> None:
        peaks.append(0)
        while peak := peak_mib(pid):
            peaks[-1] = peak
            time.sleep(0.002)

    def once() -> float:
        command = [peers.mcprove(), *job.arguments]
        done = run(command, folder, stdin=job.stdin, exit_code=job.exit_code, meanwhile=watch)
        written = job.output.read_text() if job.output else done.stdout
        require(job.proof in written.replace("\\_", "_"), f"`{job.arguments[0]}` left out {job.proof}")
        return done.seconds

    return once


def tenfold(settings: Settings) -> Iterator[Line]:
    usual, large = jobs(settings.folder, USUAL), jobs(settings.folder, 10 * USUAL)
    for work in usual:
        peaks: list[list[float]] = [[], []]
        sides = [timed(settings.folder, it[work], taken) for it, taken in zip([usual, large], peaks, strict=True)]
        short, long = medians(min(settings.rounds, 3), *sides)
        little, much = map(statistics.median, peaks)
        require(little > 0, f"the memory of {work} was not seen")
        ratio = max(long / short, much / little)
        ours, beside = f"{long:.2f} s, {much:.0f} MiB", f"{USUAL:,}: {short:.2f} s, {little:.0f} MiB"
        yield Line(f"{10 * USUAL:,} {work}", ours, beside, ratio, f"at most {MOST} for both", ratio <= MOST)
