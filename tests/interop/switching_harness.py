"""Runs the old tools' command lines, against a mock that notes how it was started and called."""

import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

from harness import BINARY, ENV, TS_PEER, mcprove, write_yaml
from judge_harness import contract, tool

SDK_SERVER = shlex.join(map(str, TS_PEER))
TOKEN = "-".join(["made", "up", "for", "the", "mock"])
SEARCH = tool()
COUNT = tool("count_notes", "Count the notes that hold a word, and return that number.")
ERASE = tool("erase_notes", "Erase the notes that hold a word.", annotations={"destructiveHint": True})
UNMARKED = {key: value for key, value in tool("move_notes", "Move the notes.").items() if key != "annotations"}
HANG, CRASH = {"tool": "*", "fault": "hang"}, {"tool": "*", "fault": "exit"}


def old(name):
    """With no sandbox, which would throw the mock's notes away."""

    def run(*args, env=None, **options):
        return mcprove("as", name, *args, env={"MCPROVE_SANDBOX": "off"} | (env or {}), **options)

    return run


def script(name, body):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return f"./{name}"


def mock_args(*stubs, tools=(SEARCH,)):
    write_yaml("stubs.yaml", {"stubs": [*stubs, {"tool": "*", "text": "Found: Sourdough loaf"}]})
    return ["mock", contract(*tools), "--stubs", "stubs.yaml", "--journal", "calls.jsonl"]


def server(*stubs, tools=(SEARCH,), name="server", first=""):
    """A command for the mock. It notes its arguments for `starts`, then runs the shell code in `first`."""
    mock = shlex.join([str(BINARY), *mock_args(*stubs, tools=tools)])
    return script(name, f'echo "$*" >> starts.log\n{first}\nexec {mock}')


def silent_server():
    return script("silent", "cat > /dev/null")


def lines(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def starts():
    return lines("starts.log")


def calls():
    return [json.loads(line) for line in lines("calls.jsonl")]


def called():
    """Without the name that probes for an unknown tool."""
    return {call["tool"] for call in calls() if "tool" in call} - {"mcprove_no_such_name"}


def load(path):
    return json.loads(Path(path).read_text())


def text_under(folder):
    return "".join(path.read_text() for path in Path(folder).rglob("*") if path.is_file())


def said(done):
    return done.stdout + done.stderr


def link(name):
    """A link to the binary under an old tool's name."""
    Path("bin").mkdir(exist_ok=True)
    path = Path("bin", name).absolute()
    path.symlink_to(BINARY)
    return path


def with_bin():
    return {"PATH": f"{Path('bin').absolute()}{os.pathsep}{ENV['PATH']}"}


def assertion(name, holds="Sourdough", suite="evals", command="./server", args=(), **more):
    """Writes a test in mcp-assert's format."""
    call = {"tool": "search_notes", "args": {"word": "bread"}, "expect": {"contains": [holds]}}
    test = {"name": name, "server": {"command": command, "args": list(args)}, "assert": call}
    return write_yaml(f"{suite}/{name}.yaml", test | more)


@contextlib.contextmanager
def running(*command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT):
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=ENV, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def request(method, params=None, number=1):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}


def tool_call(name, number=1, **arguments):
    return request("tools/call", {"name": name, "arguments": arguments}, number)
