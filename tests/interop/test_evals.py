"""`agent` steps, with a scripted model on both APIs and as a command."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from evals_harness import ADD_MILK, GROCERIES, TICKS_OFF, advice, evaluate, in_turn, shopper, statuses, task, told
from harness import ROOT, assert_fits, mcprove, report, write_yaml
from judge_harness import APIS, KEY, KEYS, Calls, Failure, Stopped, only, reasons
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox
LIST = Calls([("list_items", {})])
NOW = {"retry-after": "0"}


@pytest.mark.parametrize("api", APIS)
def test_each_kind_of_reply_ends_rightly(model, api):
    cut = Calls([("add_item", {"name": "mi"})])
    cut.is_cut_off = True
    scripts = {
        "parallel": [Calls([("add_item", {"name": "tea"}), ("add_item", {"name": "rice"})]), "Both added."],
        "malformed": [Calls([("add_item", '{"name": ')]), Calls([("add_item", {"name": "tea"})]), "Added."],
        "unknown": [Calls([("buy_item", {})]), "I cannot."],
        "endless": [LIST],
        "busy once": [Failure(429, headers=NOW), "Hello."],
        "cut off": [cut],
        "declined": [Stopped("refusal")],
        "empty": [""],
        "crash": [Calls([("add_item", {"name": "crash"})])],
        "wordy": [LIST],
        "busy": [Failure(429, headers=NOW)],
    }
    model.scripts["choice"] = in_turn(scripts)
    rice_and_tea = [{"tool": "add_item", "args": {"name": name}} for name in ("rice", "tea")]
    tests = [
        task("parallel", calls=rice_and_tea, max_calls=2, contains=["Both"]),
        task("malformed", calls=["add_item"], max_failed_calls=1),
        task("unknown", max_failed_calls=0),
        task("endless"),
        task("busy once", calls=[]),
        task("cut off", calls=["add_item"]),
        task("declined"),
        task("empty", calls=[]),
        task("crash"),
        task("wordy", max_tokens=1000),
        task("busy"),
    ]
    tests[0]["steps"].append({"tool": "list_items", "expect": {"json": {"$length": 2}}})

    result = evaluate(tests, *model.flags(api), status=1)

    by_status = {it: {name for name, got in statuses(result).items() if got == it} for it in ("pass", "fail", "skip")}
    assert by_status == {
        "pass": {"parallel", "malformed", "busy once"},
        "fail": {"unknown", "endless", "crash", "wordy"},
        "skip": {"cut off", "declined", "empty", "busy"},
    }
    for name, part in {
        "unknown": "no such tool",
        "endless": "max_calls is 30",
        "wordy": "stopped at 1350 tokens",
        "crash": 'its call of "add_item" failed',
        "cut off": "not run: the reply was cut off",
        "busy": "not run: HTTP 429",
    }.items():
        assert part in told(result, name)
    assert sum(it.data["task"] == "endless" for it in model.requests) == 31
    (score,) = result["evals"]["models"]
    assert (score["passed"], score["failed"], score["not_run"], score["interval"]) == (3, 4, 4, [15.8, 75.0])
    assert advice(result) == {("parameter", "add_item", None): 1, ("invented", "buy_item", None): 1}
    assert not Path("calls.log").exists() and "real_calls" not in result


def test_a_misleading_description_is_named_in_every_format(model, browser):
    model.scripts["choice"] = shopper
    assert evaluate([TICKS_OFF], *model.flags())["evals"]["advice"] == []
    assert_fits({"tests": [TICKS_OFF]}, ROOT / "schemas/suite.json")

    by_data = {"steps": [ADD_MILK, {"agent": "Mark the milk as bought"}, TICKS_OFF["steps"][-1]]}
    result = evaluate([by_data], *model.flags(), variant=["misleading"], status=1)
    assert advice(result) == {("misread", "delete_item", None): 1}

    hostile = json.loads(json.dumps(TICKS_OFF).replace("Mark the", "<img src=x> Mark the"))
    files = ["--report", "out.html", "--report", "out.md", "--report", "out.txt"]
    result = evaluate([hostile], *model.flags(), "--trials", 2, *files, variant=["misleading"], status=1)

    assert advice(result) == {("confused", "update_item", "delete_item"): 2}
    for name in ("out.html", "out.md", "out.txt"):
        text = Path(name).read_text().replace("\\", "")
        assert "delete_item was taken for update_item" in text and "0 of 2 (0%)" in text
    with browser.new_page(viewport={"width": 375, "height": 700}) as page:
        page.goto(Path("out.html").resolve().as_uri())
        page.locator(".conversation summary").first.click()
        shown = page.locator(".conversation").first.inner_text()
        assert all(it in shown for it in ("<img src=x>", "list_items", "delete_item", "The milk is ticked off."))
        assert page.locator("img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") <= 375


def test_several_models_trials_and_misused_parameters(model):
    sloppy = iter(["tea", 7, "coffee", None])

    def reply(request):
        if request.results:
            return "Added."
        name = next(sloppy) if request.body["model"] == "sloppy" else "tea"
        return Calls([("add_item", {"name": name})]) if name else Failure(400)

    model.scripts["choice"] = reply
    test = task("Add tea", calls=[{"tool": "add_item", "args": {"name": "tea"}}]) | {"trials": 4, "pass_rate": 0.75}
    flags = ["--llm-provider", "openai", "--llm-base-url", model.url, "--llm-model", "careful,sloppy"]
    result = evaluate([test], *flags, "--report", "one.json", status=1)

    assert statuses(result) == {"Add tea [careful]": "pass", "Add tea [sloppy]": "fail"}
    figures = ["model", "passed", "failed", "not_run", "calls", "tokens"]
    scores = [[score[it] for it in figures] for score in result["evals"]["models"]]
    assert scores == [["careful", 4, 0, 0, 4, 3600], ["sloppy", 1, 2, 1, 3, 2700]]
    assert advice(result) == {("parameter", "add_item", "name"): 2}
    assert report("report", "one.json", "one.json")["evals"]["models"][0]["passed"] == 8


def test_a_recording_is_replayed_with_no_key_until_it_is_stale(model):
    hours = task("When is it open?", contains=["nine"])
    tagged = json.loads(json.dumps(TICKS_OFF).replace('"name": "milk"', '"name": "milk {{unique}}"'))
    tests = [tagged, hours]
    assert "no model, and no recording" in told(evaluate(tests, status=3), "ticks off")

    def reply(request):
        if request.data["task"] != hours["name"]:
            return shopper(request)
        return request.results[0] if request.results else Calls([(request.body["tools"][-1]["function"]["name"], {})])

    model.scripts["choice"] = reply
    evaluate(tests, *model.flags(), "--record-conversations")
    recorded = "".join(it.read_text() for it in Path("evals/__conversations__").iterdir())
    assert "milk {{unique}}" in recorded and KEY not in recorded
    model.requests.clear()

    (score,) = evaluate(Path("evals"))["evals"]["models"]
    assert (score["replayed"], score["passed"], score["interval"], model.requests) == (True, 2, None, [])
    reworded = evaluate(tests, variant=["misleading"], status=3)
    assert "stale, as these tools have changed: delete_item, update_item" in told(reworded, "ticks off")
    louder = evaluate(tests, variant=["shouting"], status=3)
    assert statuses(louder)["ticks off"] == "pass" and 'shop.hours now answers "NINE' in told(louder, hours["name"])
    hours["steps"][0]["expect"] = {"contains": ["ten"]}
    tagged["steps"][1]["agent"] += ", please"
    edited = evaluate(tests, status=1)
    assert "the task has changed" in told(edited, "ticks off") and statuses(edited)[hours["name"]] == "fail"


def test_without_a_sandbox_only_allowed_calls_are_made(model):
    model.scripts["choice"] = lambda it: "Done." if it.results else Calls([json.loads(it.data["task"])])
    calls = {
        "reads": ["list_items", {}],
        "address": ["list_items", {"from": "http://127.0.0.1:9/"}],
        "writes": ["add_item", {"name": "tea"}],
        "open world": ["shop.hours", {}],
        "forbidden": ["delete_item", {"id": "1"}],
    }
    tests = [task(json.dumps(call), not_calls=["delete_item"]) | {"name": name} for name, call in calls.items()]

    result = evaluate(tests, *model.flags(), "--sandbox=off", status=1)
    assert list(statuses(result).values()) == ["pass", "skip", "skip", "skip", "fail"] and result["real_calls"]
    assert "--allow" in told(result, "writes") and "--active" in told(result, "open world")
    assert Path("calls.log").read_text().split() == ["list_items"]

    evaluate(tests[2:4], *model.flags(), "--sandbox=off", "--allow", "add_*", "--active")
    assert Path("calls.log").read_text().split() == ["list_items", "add_item", "shop.hours"]


def test_a_command_does_two_tasks_in_one_conversation_on_a_real_server():
    replies = [
        'Let me see.\n```json\n{"calls": [{"tool": "get_note", "arguments": {"note_id": 2}}]}\n```',
        '{"answer": "Whisk the eggs."}',
        '{"calls": [{"tool": "delete_note", "arguments": {"note_id": 2}}]}',
        '{"answer": "It is gone."}',
    ]
    Path("replies").mkdir()
    for turn, reply in enumerate(replies, 1):
        Path(f"replies/{turn}").write_text(reply)
    command = shlex.join(
        [sys.executable, str(ROOT / "tests/interop/scripted_author.py"), str(Path("replies").resolve())]
    )
    steps = [
        {"agent": "How do I make pancakes?", "expect": {"contains": ["Whisk"]}},
        {"agent": "Delete that note", "expect": {"calls": ["delete_note"], "not_calls": ["get_note"]}},
        {"tool": "list_notes", "expect": {"json": {"count": 1}}},
    ]
    suite = write_yaml("eval.yaml", {"steps": steps})
    result = report(
        "test", suite, "--llm-command", command, "--", sys.executable, ROOT / "examples/notes_server.py", status=0
    )
    last = Path("replies/4.prompt").read_text()
    assert all(it in last for it in ("make pancakes", "then add the flour", "Delete a note for good"))
    assert result["evals"]["models"][0]["estimated"]


def test_llm_tasks_are_done_in_the_sandbox_so_a_look_first_is_no_mistake(model):
    only("tool-choice")
    model.scripts["choice"] = in_turn({"Add tea": [LIST, Calls([("add_item", {"name": "tea"})]), "Added."]})
    tasks = write_yaml("tasks.yaml", {"tasks": [{"task": "Add tea", "tool": "add_item"}]})
    result = model.judge("--llm-tasks", tasks, "--", *GROCERIES, status=(0, 1))
    assert result["judgement"]["choice"] == dict(asked=1, right_tool=1, valid_arguments=1, confusions=[])
    assert len(result["evals"]["runs"][0]["conversations"][0]["turns"]) == 3
    # The script is at its end, so the model now calls nothing.
    assert advice(evaluate(tasks, *model.flags(), status=1)) == {("overlooked", "add_item", None): 1}


def test_init_writes_evals_that_pass_with_no_model(model):
    promise = {"name": "lists", "tool": "list_items", "promise": "List all items"}
    promise["steps"] = [ADD_MILK, {"tool": "list_items", "expect": {"contains": ["milk"]}}]
    too_hard = json.loads(json.dumps(TICKS_OFF).replace("update_item", "add_item")) | {"name": "too hard"}
    escapes = {"name": "escapes", "steps": [{"run": "touch escaped"}, *TICKS_OFF["steps"]]}
    model.says({"tests": [promise], "evals": [TICKS_OFF, too_hard, escapes, task("vacuous")]})
    model.scripts["choice"] = shopper

    done = mcprove("init", "--ai", *model.flags(), "--", *GROCERIES, env=KEYS)

    assert '"escapes" was thrown away' in done.stderr and '"vacuous" was thrown away' in done.stderr
    result = report("test", "mcp-tests/evals", status=0)
    assert statuses(result) == {"ticks off": "pass", "too hard": "skip"} and not Path("escaped").exists()


@pytest.mark.parametrize(
    ("step", "flags", "message"),
    [
        ({"tool": "list_items", "expect": {"calls": []}}, [], "only an `agent` step has `calls`"),
        ({"agent": "Hi", "expect": {"snapshot": True}}, [], "`snapshot` is about a server's answer"),
        ({"agent": "Hi", "expect": {"calls": [{"tool": "a", "arg": {}}]}}, [], "did you mean `args`"),
        ({"agent": " "}, [], "needs a task"),
        ({"parallel": [{"agent": "Hi"}]}, [], "`parallel` takes only"),
        ({"agent": "Hi"}, ["--record-conversations"], "needs a model"),
        ({"agent": "Hi"}, ["--llm-model", "anthropic:one"], "set ANTHROPIC_API_KEY"),
    ],
)
def test_a_slip_is_named(step, flags, message):
    suite = write_yaml("eval.yaml", {"steps": [step]})
    assert message in mcprove("test", suite, *flags, "--", *GROCERIES, status=2).stderr


def test_compare_says_whether_a_change_of_descriptions_hurt(model):
    model.scripts["choice"] = shopper
    write_yaml("evals/list.yaml", {"tests": [TICKS_OFF]})
    flags = ["--base", shlex.join(GROCERIES), "--budget", "1s", "--tool", "list_items", "--trials", 4]
    result = report("compare", *flags, *model.flags(), "--", *GROCERIES, "misleading", status=1, env=KEYS)
    (shift,) = result["evals"]["shifts"]
    assert (shift["points"], shift["interval"], shift["worse"]) == (-100, [-100, -30.7], ["ticks off"])
    assert shift["suspects"] == ["delete_item", "update_item"]
    assert result["reasons"] == ["scripted gets fewer tasks done"]

    model.says(Failure(401), to="choice")
    result = report("compare", *flags[:-2], *model.flags(), "--", *GROCERIES, status=3, env=KEYS)
    assert "shifts" not in result["evals"] and "HTTP 401" in reasons(result)
