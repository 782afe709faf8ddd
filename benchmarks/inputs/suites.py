"""Suites for server-filesystem in mcp-assert's format, and their fixture. JSON is YAML, so they are written as JSON."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs.calls import Json

TESTS = 50


@dataclass(frozen=True)
class Suite:
    folder: Path
    verdicts: dict[str, bool]
    """Whether each test must pass, by name."""


def write_fixture(folder: Path) -> Path:
    """Starts afresh, in case a run wrote to the last one."""
    fixture = folder / "fixture"
    shutil.rmtree(fixture, ignore_errors=True)
    for number in range(TESTS):
        (fixture / f"topic-{number:02}").mkdir(parents=True)
        (fixture / f"topic-{number:02}/note-{number:02}.txt").write_text(f"Title {number:02}\nBody {number:02}\n")
    return fixture


def block(tool: str, args: Json, **expect: object) -> Json:
    return {"tool": tool, "args": args, "expect": expect if "is_error" in expect else {"not_error": True} | expect}


def assertion(number: int) -> Json:
    """Every tenth test writes. Each has a folder to itself, so that its verdict does not depend on isolation."""
    topic, name = f"{{{{fixture}}}}/topic-{number:02}", f"note-{number:02}.txt"
    note, new, title, body = f"{topic}/{name}", f"{topic}/new.txt", f"Title {number:02}", f"Body {number:02}"
    edits = [{"oldText": body, "newText": "Edited"}]
    writing = [
        block("write_file", {"path": new, "content": "Fresh"}, file_contains={new: "Fresh"}),
        block("edit_file", {"path": note, "edits": edits}, file_contains={note: "Edited"}),
        block("create_directory", {"path": f"{topic}/drafts"}, contains=["drafts"]),
        block("move_file", {"source": note, "destination": new}, file_contains={new: body}),
        block("write_file", {"path": note, "content": "Replaced"}, file_contains={note: "Replaced"}),
    ]
    reading = [
        block("read_text_file", {"path": note}, contains=[title, body]),
        block("read_text_file", {"path": note, "head": 1}, contains=[title], not_contains=[body]),
        block("read_multiple_files", {"paths": [note]}, in_order=[name, title, body]),
        block("list_directory", {"path": topic}, equals=f"[FILE] {name}"),
        block("list_directory_with_sizes", {"path": topic}, contains=[name, "1 files"]),
        block("directory_tree", {"path": topic}, contains=[name], min_results=1),
        block("search_files", {"path": topic, "pattern": "*.txt"}, contains=[name]),
        block("get_file_info", {"path": note}, matches_regex=["size: 17", "isFile: true"]),
        block("read_text_file", {"path": new}, is_error=True, contains=["ENOENT"]),
    ]
    tens, units = divmod(number, 10)
    return writing[tens] if units == 9 else reading[units]


def write_suite(folder: Path, server: Path, tests: list[tuple[Json, bool]]) -> Suite:
    folder.mkdir(exist_ok=True)
    verdicts = {}
    for number, (check, passes) in enumerate(tests):
        name = f"{number:02}-{check['tool']}"
        test = {"name": name, "server": {"command": str(server), "args": ["{{fixture}}"]}, "assert": check}
        (folder / f"{name}.yaml").write_text(json.dumps(test, indent=2))
        verdicts[name] = passes
    return Suite(folder, verdicts)


def write(folder: Path, server: Path) -> Suite:
    return write_suite(folder / "suite", server, [(assertion(number), True) for number in range(TESTS)])


def write_control(folder: Path, server: Path) -> Suite:
    """One right expectation and one wrong, to show that a pass is not given for nothing."""
    wrong = assertion(1) | {"expect": {"contains": ["not in the file"]}}
    return write_suite(folder / "control", server, [(assertion(0), True), (wrong, False)])
