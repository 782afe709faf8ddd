"""The model-written servers in tests/servers/stores, whose kinds of record own and hold each other.

A bug with no `rule` is one that `check` does not find.
"""

import json
from pathlib import Path

import pytest

from apps_harness import target_of
from harness import SERVERS, brief, findings, mcprove, report, slow_except
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox

STORES = {store["name"]: store for store in json.loads((SERVERS / "stores/stores.json").read_text())}
BUGS = {bug["name"]: (name, bug) for name, store in STORES.items() for bug in store["bugs"] if bug["rule"]}
# One for each of the main ways of finding a bug that no other test has. The rest are slow tests.
IN_CI = [
    "append_not_queued",
    "cancel_not_replayed",
    "clone_shares_state",
    "copy_shares_ingredients",
    "dangling_song",
    "deleted_stays_in_group",
    "drop_absent_takes_last",
    "edit_skips_unique",
    "menu_dangles",
    "move_half_done",
    "move_keeps_old_seat",
    "moved_in_both_rooms",
    "rename_strands_links",
    "return_not_saved",
    "scaling_sticks",
    "size_stale_after_move",
    "sorts_after_paging",
    "stale_after_delete",
    "total_drifts",
    "total_not_recomputed",
    "untag_not_saved",
    "wear_not_saved",
]
CORRECT_IN_CI = ["birds", "flashcards", "leads", "linkbox", "mixtape", "quizbank", "rooms", "seating", "snippets"]


def check(target, *flags, **options):
    return report("check", "--gates", "behaviour", "--budget", "10m", "--no-instrument", *flags, *target, **options)


@pytest.mark.parametrize("name", slow_except(CORRECT_IN_CI, STORES))
def test_a_correct_store_gets_no_alarm(name):
    result = check(target_of(STORES[name], SERVERS / "stores"), status=0)
    assert brief(findings(result, "error", "warning")) == [] and result["tested"]["kinds"]


@pytest.mark.parametrize("variant", slow_except(IN_CI, BUGS))
def test_a_bug_is_found_and_its_test_fails_until_it_is_fixed(variant):
    name, bug = BUGS[variant]
    result = check(target_of(STORES[name], SERVERS / "stores"), "--emit-tests", "found", env={"VARIANT": variant})
    found = [it for it in findings(result, "error", "warning") if it["rule"] == bug["rule"]]
    assert found and found[0]["subject"] in bug["subjects"], brief(result["findings"])

    (test,) = Path("found").glob(f"*-{found[0]['fingerprint'][:6]}.yaml")
    mcprove("test", test, env={"VARIANT": variant}, status=1)
    mcprove("test", test)
