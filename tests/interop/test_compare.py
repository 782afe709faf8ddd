"""`compare`: two versions of a server, with the same calls."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from apps_harness import APPS, app, files_here
from harness import SERVERS, brief, findings, mcprove, report, run, write_yaml
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox

SHOP = [sys.executable, "-S", SERVERS / "shop/server.py"]
QUICK = ["--budget", "10m", "--no-instrument"]
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


def compare(change, *flags, status):
    base = shlex.join(map(str, ["env", "CHANGE=", *SHOP]))
    return report("compare", *QUICK, *flags, "--base", base, "--", *SHOP, env={"CHANGE": change}, status=status)


def test_ids_times_and_order_are_learned_as_noise():
    result = compare("", status=0)
    assert brief(result["findings"]) == []
    assert result["compared"]["noise"] == ["id", "made", "order"] and result["compared"]["calls"] > 100


def test_a_server_that_needs_a_handshake_after_all_does_not_differ_from_itself():
    server = [sys.executable, "-S", str(SERVERS / "plain.py"), "false_era=1"]
    result = report("compare", *QUICK, "--base", shlex.join(server), "--", *server, status=0)
    assert brief(result["findings"]) == [] and result["compared"]["calls"] > 0


UNSTEADY = """
import os, sys
sys.path.insert(0, sys.argv[1])
import orders
orders.TOOLS["get_order"][0]["description"] += f" Served by {os.urandom(4).hex()}."
call = orders.call
# As its pace would, this depends on whether it is watched.
orders.call = lambda name, given: {"said": call(name, given), "is_late": "MCPROVE_INSIDE" in os.environ}
import server
"""


def test_what_varies_by_process_or_by_being_watched_is_no_change():
    Path("unsteady.py").write_text(UNSTEADY)
    server = [sys.executable, "unsteady.py", str(SERVERS / "shop")]
    result = report("compare", "--tool", "list_*", "--base", shlex.join(server), "--", *server, status=0)
    assert brief(result["findings"]) == [] and result["code_coverage"]["covered"] > 0


def test_each_cause_is_one_short_finding_and_a_line_accepts_it():
    change = "day_early flat_discount drops_note currency reworded"
    result = compare(change, "--report", "r.md", "--save-transcript", "t.jsonl", status=1)
    found = findings(result, "error", "warning")
    told = [(it["subject"], it["message"].split(":")[0]) for it in found]
    assert told == [("create_order", "changed `due`, `total`"), ("rename_order", "changed `note`")], brief(found)
    assert all(len(it["steps"]) <= 3 and it["steps"][-1]["before"] != it["steps"][-1]["answer"] for it in found)
    compatible = {(it["subject"], it["message"].split(":")[0]) for it in findings(result, "info")}
    assert ("get_order", "added `currency`") in compatible
    # Both tools give the reworded refusal, and the one that first met an unknown id is named.
    assert len(compatible & {(tool, "reworded its answer") for tool in ("get_order", "rename_order")}) == 1
    assert Path("r.md").read_text().count("```diff") == 2 and "changed `note`:" in Path("r.md").read_text()
    assert len(findings(report("check", "t.jsonl"), "error")) >= 2

    lines = [yaml.safe_load(it["remedy"].split("mcprove.yaml: ")[1]) for it in found]
    write_yaml("mcprove.yaml", {"ignore": lines[1:]})
    assert [it["fingerprint"] for it in findings(compare(change, status=1), "error")] == [found[0]["fingerprint"]]


def test_two_changes_to_one_tool_are_two_findings():
    found = findings(compare("needs_title drops_note", status=1), "error", "warning")
    told = {(it["subject"], it["message"].split(":")[0]) for it in found}
    assert told == {("rename_order", "now gets a refusal"), ("rename_order", "changed `note`")}, brief(found)


def test_a_write_that_is_now_refused_does_not_hide_a_change_in_the_list():
    [only] = findings(compare("caps_discount", status=1), "error", "warning")
    assert only["message"].startswith("now gets a refusal:")
    found = findings(compare("caps_discount hides_free", status=1), "error", "warning")
    [hidden] = [it for it in found if it["fingerprint"] != only["fingerprint"]]
    assert [it["name"] for it in hidden["steps"]] == ["create_order", "list_orders"]


def test_a_parameter_that_is_now_required_is_sent_so_that_the_rest_is_compared():
    result = compare("needs_note", status=1)
    assert {it["subject"] for it in findings(result, "error", "warning")} == {"create_order"}
    assert not any("get_order" in it["message"] for it in result["findings"]), brief(result["findings"])


WORDS = """
import sys
sys.path.insert(0, sys.argv[1])
import orders
schema = {"type": "object", "properties": {"words": {"type": "array", "items": {"type": "string"}}}}
orders.TOOLS.clear()
orders.TOOLS["join"] = {"name": "join", "inputSchema": schema | {"required": ["words"]}}, None
def call(name, given):
    if not isinstance(words := given.get("words"), list) or not all(isinstance(it, str) for it in words):
        if sys.argv[2] == "unmarked":
            return {"error": f"Cannot join {words!r}"}
        raise orders.Refusal(f"Cannot join {words!r}")
    return words[:1] + [it.split("|")[0] if sys.argv[2] == "cuts" else it for it in words[1:]]
orders.call = call
if sys.argv[2] == "untyped":
    orders.TOOLS["join"][0]["inputSchema"] = {}
import server
"""


@pytest.mark.parametrize(
    ("change", "said"),
    [("cuts", "changed its answer"), ("unmarked", "is no longer marked as an error"), ("untyped", "clients refuse")],
)
def test_a_change_to_a_tool_that_stores_nothing_is_one_finding(change, said):
    Path("words.py").write_text(WORDS)
    server = [sys.executable, "-S", "words.py", str(SERVERS / "shop")]
    result = report("compare", *QUICK, "--base", shlex.join([*server, "same"]), "--", *server, change, status=1)
    [found] = findings(result, "error", "warning")
    assert said in found["message"]


def test_a_lost_tool_is_reported_once_and_a_base_that_cannot_start_is_no_pass():
    [lost] = findings(compare("no_rename_order", "--tool", "list_*", status=1), "error", "warning")
    assert (lost["rule"], lost["subject"]) == ("contract-broken", "rename_order")
    [failure] = report("compare", "--base", "false", "--", *SHOP, status=3)["findings"]
    assert failure["message"].startswith("the base: ")


STRUCTURED = """
import json, sys
sys.path.insert(0, sys.argv[1])
import orders
closed = {"type": "object", "properties": {"id": {}}, "additionalProperties": False}
orders.TOOLS["create_order"][0]["outputSchema"] = closed
call, dumps = orders.call, json.dumps
orders.call = lambda name, given: call(name, given) | (json.loads(sys.argv[2]))
def with_data(message):
    if "content" in (result := message.get("result", {})) and not result["isError"]:
        result["structuredContent"] = json.loads(result["content"][0]["text"])
    return dumps(message)
json.dumps = with_data
import server
"""


def test_a_new_member_is_no_compatible_change_where_the_schema_forbids_it():
    Path("typed.py").write_text(STRUCTURED)
    server = [sys.executable, "-S", "typed.py", str(SERVERS / "shop")]
    versions = ["--base", shlex.join([*server, "{}"]), "--", *server, '{"kind": "order"}']
    [found] = findings(report("compare", *QUICK, "--tool", "create_*", *versions, status=1), "error")
    assert "no longer fits its outputSchema" in found["message"]


def test_it_says_that_only_the_first_user_made_calls():
    users = {name: {"env": {"SHOP_USER": name}} for name in ("ann", "ben")}
    shop = {"command": str(SHOP[0]), "args": [*map(str, SHOP[1:])], "identities": users}
    write_yaml("mcprove.yaml", {"targets": {"shop": shop}})
    result = report("compare", *QUICK, "--tool", "list_*", "--base", "shop", status=0)
    assert "every call was made as ann" in [it["reason"] for it in result["skipped"]]


def test_the_calls_of_a_suite_are_compared_with_each_sides_own_ids():
    source = (SERVERS / "shop/orders.py").read_text()
    Path("special.py").write_text(source.replace("    id = str(", '    total += title == "Gift wrap"\n    id = str('))
    shutil.copytree(SERVERS / "shop", "new")
    shutil.move("special.py", "new/orders.py")
    steps = [
        {"tool": "create_order", "args": {"title": "Gift wrap", "cents": 200}, "capture": {"id": "$.id"}},
        {"tool": "get_order", "args": {"id": "{{id}}"}},
    ]
    write_yaml("mcp-tests/gift.yaml", {"steps": steps})
    versions = ["--base", shlex.join(map(str, SHOP)), "--", *SHOP[:2], "new/server.py"]
    [found] = findings(report("compare", *QUICK, *versions, status=1), "error")
    assert "was 200, and is now 201" in found["message"]


def test_a_change_in_what_is_shown_does_not_hide_one_in_what_is_sent_upstream():
    source = (SERVERS / "desk.py").read_text()
    shown = source.replace('**optional})["id"]}', '**optional})["id"], "queue": QUEUE}')
    shown = shown.replace('"subject": ticket["subject"],', '"queue": QUEUE,')
    Path("old.py").write_text("QUEUE = 1\n" + shown)
    sent = shown.replace('ask("DELETE", path_of(ticket_id))', 'ask("DELETE", path_of(ticket_id) + "?force=1")')
    Path("new.py").write_text("QUEUE = 2\n" + sent)
    versions = ["--base", f"{sys.executable} -S old.py", "--", sys.executable, "-S", "new.py"]
    result = report("compare", *QUICK, "--openapi", SERVERS / "desk.yaml", *versions, status=1)
    # The stand-in's 429 is not the server's own.
    assert "busy" not in [it["cause"] for it in result["skipped"]]
    found = findings(result, "error")
    assert len(found) == 2 and "delete_ticket" in [it["subject"] for it in found], brief(found)


def commit_shop():
    shutil.copytree(SERVERS / "shop", "src", ignore=shutil.ignore_patterns("__pycache__"))
    Path(".gitignore").write_text("dist\n")
    for words in (["init"], ["add", "."], ["commit", "--message=First"]):
        run(*GIT, *words, env={"GIT_CONFIG_GLOBAL": os.devnull})


def test_a_ref_is_built_beside_the_work_and_its_old_acceptances_are_spent():
    accepted = {"rule": "behaviour-changed", "message": "changed `total`", "reason": "an earlier change"}
    write_yaml("mcprove.yaml", {"ignore": [accepted]})
    commit_shop()
    source = Path("src/orders.py")
    source.write_text(source.read_text().replace("// 100", "// 10"))
    shutil.copytree("src", "dist")
    before, target = files_here(), ["--tool", "*e_order", "--tool", "get_*", "--", sys.executable, "dist/server.py"]
    assert "the base has no dist/server.py" in mcprove("compare", "--base-ref", "HEAD", *target, status=2).stderr
    assert "has no" in mcprove("compare", "--base-ref", "elsewhere", *target, status=2).stderr
    failed = mcprove("compare", "--base-ref", "HEAD", "--base-build", "echo no compiler; false", *target, status=2)
    assert "no compiler" in failed.stderr
    result = report("compare", "--base-ref", "HEAD", "--base-build", "cp -r src dist", *target, status=1)
    [found] = findings(result, "error")
    assert found["location"]["file"] == "dist/orders.py" and result["compared"]["base"] == "HEAD"
    assert files_here() == before


def test_a_base_that_runs_the_works_own_code_is_refused():
    commit_shop()
    Path("start.py").write_text(f"import sys\nsys.path.insert(0, {str(Path.cwd() / 'src')!r})\nimport server\n")
    for words in (["add", "."], ["commit", "--message=Second"]):
        run(*GIT, *words)
    refused = mcprove("compare", "--base-ref", "HEAD", "--tool", "list_*", "--", sys.executable, "start.py", status=2)
    assert "from your own tree" in refused.stderr


@pytest.mark.parametrize("server", [["--docker", "notes:1"], ["--", "podman", "run", "-i", "notes:1"]])
def test_a_ref_is_refused_for_an_image_before_anything_is_built(server):
    commit_shop()
    refused = mcprove("compare", "--base-ref", "HEAD", "--base-build", f"touch {Path.cwd()}/built", *server, status=2)
    assert "under another tag" in refused.stderr and not Path("built").exists()


def test_diff_of_two_recordings_shows_another_answer():
    steps = [{"tool": "get_order", "args": {"id": "x"}, "expect": {"is_error": True}}]
    write_yaml("suite.yaml", {"steps": [{"list": "tools"}, *steps]})
    for name, change in [("a.jsonl", ""), ("b.jsonl", "reworded")]:
        mcprove("test", "suite.yaml", "--save-transcript", name, "--", *SHOP, env={"CHANGE": change})
    [change] = json.loads(mcprove("diff", "a.jsonl", "b.jsonl", "--format", "json").stdout)["changes"]
    assert change["subject"] == "tool get_order" and not change["breaking"]
    assert mcprove("diff", "a.jsonl", "a.jsonl").stdout.strip() == "No change"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug"),
    [pytest.param(name, bug, id=bug["name"]) for name, entry in APPS.items() for bug in entry["bugs"]],
)
def test_a_bug_of_an_app_differs_from_its_correct_variant(name, bug):
    target = app(name)
    base = shlex.join(map(str, ["env", "-u", "VARIANT", *target[1:]]))
    result = report("compare", "--budget", "10m", "--base", base, *target, env={"VARIANT": bug["name"]})
    assert {it["subject"] for it in findings(result, "error", "warning")} & set(bug["subjects"])
