"""Effects are complete, or said not to be, and nothing is advised on what was not seen."""

import json
import os
from pathlib import Path

import pytest

from apps_harness import app
from harness import findings, mcprove, report, write_yaml
from sandbox_harness import failures, needs_sandbox
from scripted_harness import READS_CLOSED, belongings, scripted, tool

pytestmark = needs_sandbox
RENEW = "shutil.rmtree('data/notes'); os.mkdir('data/notes')"
MANY = "os.mkdir('many'); [Path(f'many/{n}').touch() for n in range(%d)]"


@pytest.fixture(autouse=True)
def mine(in_empty_folder):
    with belongings() as mine:
        yield mine


def unexpected(*steps, **script):
    """What a test says of steps that are each a deed and the effects that are expected of it."""
    target = scripted(tool("act", "exec(text)"), **script)
    written = [
        {"tool": "act", "args": {"text": deed}, "expect": {"not_error": True, "effects": effects}}
        for deed, effects in steps
    ]
    (said,) = failures(report("test", write_yaml("suite.yaml", {"steps": written}), *target)["cases"]).values()
    return said.replace(f"{Path.cwd()}/", "")


@pytest.mark.parametrize(
    ("deed", "said"),
    [
        (RENEW, "it removed data/notes/a.md\nit removed data/notes/b.md"),
        (f"{RENEW}; Path('data/notes/a.md').write_text('precious')", "it removed data/notes/b.md"),
        ("os.chmod('data/inbox.txt', 0o400)", "it changed data/inbox.txt"),
        ("Path('package-lock.json').write_text('')", "it changed package-lock.json"),
        ("Path('Cargo.lock').write_text('')", "it changed Cargo.lock"),
        ("os.remove('old.log')", "it removed old.log"),
        ("Path('node_modules/index.js').write_text('')", "it changed node_modules/index.js"),
        ("Path('travel-log.md').touch()", "it made travel-log.md"),
        ("[Path(it).write_text('x') for it in ('old.log', 'new.log.1', 'store.lock', 'a.db-wal')]", ""),
        ("open('data/inbox.txt', 'a').close()", ""),
    ],
)
def test_no_write_passes_for_none(deed, said):
    Path("node_modules").mkdir()
    for name in ("package-lock.json", "Cargo.lock", "old.log", "node_modules/index.js"):
        Path(name).write_text("precious")
    assert unexpected((deed, {"writes": []})) == said


def test_a_removal_is_put_down_to_its_own_step():
    remove = ("shutil.rmtree('data/notes')", {"writes": ["data/notes"]})
    make = ("os.mkdir('data/notes'); Path('data/notes/a.md').write_text('precious')", {"writes": ["data/notes/a.md"]})
    assert unexpected(remove, make, ("", {"writes": []})) == ""


def test_a_step_has_the_effects_of_all_its_rounds():
    assert unexpected(("Path('out.txt').touch()", {"writes": []}), two_rounds=True) == "it made out.txt"


def test_what_a_program_of_the_test_wrote_is_not_put_down_to_the_next_call():
    call = {"tool": "get_status", "args": {"text": ""}, "expect": {"effects": {"writes": []}}}
    suite = write_yaml("suite.yaml", {"steps": [call, {"run": ["touch", "out.txt"]}, call]})
    mcprove("test", suite, *scripted(tool("get_status", "")))


def test_check_says_whose_effects_it_could_not_list():
    result = report("check", "--gates", "2", *scripted(tool("unpack", MANY % 150)))
    assert ["unpack"] == [it["subject"] for it in result["skipped"] if "cannot be listed" in it["reason"]]


def test_writes_are_seen_among_thousands_of_files():
    steps = [(f"Path('{name}').write_text('x')", {"writes": [name]}) for name in ("many/0", "many/5999", "data/new")]
    assert unexpected(*steps, start=MANY % 6000) == ""


def test_writes_are_seen_in_a_project_that_lies_in_a_cache(monkeypatch):
    os.makedirs(".cache/project")
    monkeypatch.chdir(".cache/project")
    assert unexpected(("Path('out.txt').touch()", {"writes": []})) == "it made out.txt"


@pytest.mark.parametrize(
    ("deed", "effects"),
    [
        (MANY % 150, {"writes": ["many/*"]}),
        ("[subprocess.run(['true', str(n)]) for n in range(101)]", {"starts": ["true"]}),
    ],
)
def test_an_expectation_fails_on_a_list_that_is_not_complete(deed, effects):
    assert "cannot be listed" in unexpected((deed, effects))


@pytest.mark.parametrize(
    ("folder", "path", "pattern"),
    [
        ("plain", "linked/out.txt", "linked/out.txt"),
        ("plain", "linked/out.txt", "./linked/*.{txt,md}"),
        ("plain", "linked/../out.txt", "linked/../out.txt"),
        ("plain", "../out.txt", "../out.txt"),
        ("plain", "inbox", "inbox"),
        ("[old] {a,b}", "out.txt", "*.txt"),
        ("why? *", "out.txt", "**"),
    ],
)
def test_a_pattern_matches_the_file_that_it_names(monkeypatch, folder, path, pattern):
    os.mkdir(folder)
    monkeypatch.chdir(folder)
    os.symlink("../data/notes", "linked")
    os.symlink("../data/inbox.txt", "inbox")
    assert unexpected((f"Path('{path}').write_text('x')", {"writes": [pattern]})) == ""


def test_a_reader_that_empties_a_folder_is_found_and_its_tests_leave_the_real_one(mine):
    target = scripted(tool("get_status", RENEW, READS_CLOSED))
    assert "annotation-untrue" in [it["rule"] for it in findings(report("check", "--gates", "3", *target), "warning")]
    mcprove("init", *target)
    mcprove("test", "mcp-tests", status=0)
    mine.assert_untouched()


def test_no_hint_that_lowers_a_guard_is_advised():
    any_sql = "db = sqlite3.connect('store.db')\nif text.startswith('DROP'): db.execute(text)"
    target = scripted(tool("query", any_sql), tool("add_note", "open('data/inbox.txt', 'a').write('x')"))
    earned = {it["name"]: it.get("earned_annotations") for it in report("check", "--gates", "3", *target)["tools"]}
    assert earned == {"query": None, "add_note": {"readOnlyHint": False}}


def test_a_tool_shows_the_effects_of_all_its_calls():
    tools = {it["name"]: it for it in report("check", "--gates", "3", "--budget", "10m", *app("inventory"))["tools"]}
    assert any("path" in effect for effect in tools["update_item"]["effects"])


def test_a_database_on_this_machine_is_no_open_world(mine):
    target = scripted(tool("search_orders", "ask_service(text)", READS_CLOSED), port=mine.port)
    said = mcprove("check", "--gates", "3", "--report", "report.json", *target).stdout
    assert "1 of 1 tool answered (1 only a probe or beside the stand-in)" in said
    result = json.loads(Path("report.json").read_text())
    assert [it["severity"] for it in result["findings"] if it["rule"] == "annotation-untrue"] == ["info"]
    mine.assert_untouched()
