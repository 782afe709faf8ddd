"""A shopping list, an eval of it, and a scripted model that goes by its descriptions."""

import json

from harness import SERVERS, report, write_yaml
from judge_harness import KEYS, Calls
from sandbox_harness import PYTHON

GROCERIES = [PYTHON, "-S", str(SERVERS / "groceries.py")]
ADD_MILK = {"tool": "add_item", "args": {"name": "milk"}}
TICKS_OFF = {
    "name": "ticks off",
    "steps": [
        ADD_MILK,
        {
            "agent": "Mark the milk as bought",
            "expect": {
                "calls": [{"tool": "update_item", "args": {"done": True}}],
                "not_calls": ["delete_item"],
                "contains": ["milk"],
            },
        },
        {"tool": "list_items", "expect": {"json": {"$any": {"name": "milk", "done": True}}}},
    ],
}


def task(words, **expect):
    return {"name": words, "steps": [{"agent": words, "expect": expect}]}


def shopper(request):
    """Looks at the list, and then uses the tool that says that it marks items."""
    if not request.results:
        return Calls([("list_items", {})])
    if len(request.results) > 1:
        return "The milk is ticked off."
    tools = [it.get("function", it) for it in request.body["tools"]]
    (marks,) = [it["name"] for it in tools if it["description"].startswith("Mark")]
    arguments = {"id": json.loads(request.results[0])[0]["id"]}
    return Calls([(marks, arguments | ({"done": True} if marks == "update_item" else {}))])


def in_turn(scripts):
    """A model with a list of replies for each task, of which the last repeats."""
    waiting = {words: iter(replies) for words, replies in scripts.items()}
    return lambda request: next(waiting[request.data["task"]], scripts[request.data["task"]][-1])


def evaluate(tests, *flags, variant=(), status=0):
    suite = write_yaml("evals/list.yaml", {"tests": tests}) if isinstance(tests, list) else tests
    return report("test", suite, *flags, "--", *GROCERIES, *variant, status=status, env=KEYS)


def statuses(result):
    return {case["name"]: case["status"] for case in result["cases"]}


def told(result, name):
    """All that a case says of why it did not pass."""
    (case,) = [it for it in result["cases"] if it["name"] == name]
    return json.dumps([case.get("note"), case.get("failures")], ensure_ascii=False).replace('\\"', '"')


def advice(result):
    return {(it["kind"], it["tool"], it["other"]): it["runs"] for it in result["evals"]["advice"]}
