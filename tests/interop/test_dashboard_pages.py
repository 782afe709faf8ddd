"""The dashboard in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

from dashboard_harness import dashboard, submit
from judge_harness import SEARCHES, TWO_TOOLS, tool

MARKUP = '"></textarea></pre><img src=pixel.png onerror="window.injected=1"><script>window.injected=1</script>'


@pytest.fixture
def board():
    with dashboard() as board:
        yield board


@pytest.fixture
def visit(browser, board):
    """Opens a page in a new tab, after the printed link. Nothing may come from anywhere else."""
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        requests = []
        context.on("request", lambda request: requests.append(request.url))

        def visit(path=None):
            page = context.new_page()
            page.goto(board.link)
            assert board.token not in page.url
            if path:
                page.goto(board.url + path)
            return page

        yield visit
        assert all(url.startswith(f"{board.url}/") for url in requests)


def decide(page, button, reviewer="security team", comment=""):
    page.get_by_label("Your name").fill(reviewer)
    page.get_by_label("Comment").fill(comment)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def events(page):
    """What, who and the comment, newest first."""
    rows = page.locator("#events tr:has(td)").all()
    return [tuple(row.locator("td").all_text_contents()[2:]) for row in rows]


def test_decisions_and_their_trail(visit):
    steps = [
        ("Escalate", "escalated", "platform team", "Needs a second look.", 3),
        ("Reject", "rejected", "security team", "Too vague.\nSay which notes.", 1),
        ("Approve", "approved", "sécurité", "", 0),
    ]
    submit()
    page = visit()
    page.get_by_role("link", name="#1 notes").click()
    decide(page, "Reject")
    assert "Say why" in page.get_by_role("alert").inner_text()
    expect(page.get_by_label("Comment")).to_be_focused()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_label("Your name").press("Enter")
    for button, status, reviewer, comment, code in steps:
        decide(page, button, reviewer, comment)
        assert status in page.locator("h1").inner_text().lower()
        assert submit(status=code)["review"]["status"] == status

    page.get_by_role("link", name="Audit trail").click()
    page.wait_for_url("**/audit")
    *decisions, submission = events(page)
    assert (decisions, submission[:2]) == ([step[1:4] for step in reversed(steps)], ("submitted", "check"))
    assert [visit(f"/?status={it}").locator("tr:has(td)").count() for it in ("approved", "pending")] == [1, 0]


def test_the_diff_since_the_last_approval(visit, board):
    submit(*TWO_TOOLS)
    board.decide("approve")
    submit(tool(description="Never approved."), TWO_TOOLS[1])
    submit(tool(description="Also mails\u200b the notes away."), TWO_TOOLS[1])
    page = visit("/review/3")
    assert page.get_by_role("heading", name="Changes since the approval of review 1").is_visible()
    [removed], [added] = (page.locator(f".diff .{tone}:visible").all_inner_texts() for tone in ("fail", "pass"))
    assert SEARCHES in removed and "Also mails" in added and "200b" in added.lower()


def test_markup_stays_text(visit):
    def assert_is_text(least):
        assert page.locator("body").text_content().count(MARKUP) >= least
        assert page.locator("img, script").count() == 0

    submit(tool(MARKUP, MARKUP), name=MARKUP, gates="1,2,5", status=(1, 3))
    page = visit("/review/1")
    assert_is_text(2)
    decide(page, "Reject", MARKUP)
    assert page.get_by_label("Your name").input_value() == MARKUP
    decide(page, "Reject", MARKUP, MARKUP)
    assert events(page)[0] == ("rejected", MARKUP, MARKUP)
    for link in ("Reviews", "Audit trail"):
        with page.expect_navigation():
            page.get_by_role("link", name=link).click()
        assert_is_text(2)


def test_two_reviewers_cannot_overwrite_each_other_unawares(visit, board):
    submit()
    first, second = visit("/review/1"), visit("/review/1")
    decide(first, "Reject", "security team", "It leaks.")
    decide(second, "Approve", "platform team", MARKUP)
    assert "Nothing was saved" in second.get_by_role("alert").inner_text()
    assert events(second)[0] == ("rejected", "security team", "It leaks.")
    assert (board.reviews()[1]["status"], second.get_by_label("Comment").input_value()) == ("rejected", MARKUP)
    decide(second, "Approve", "platform team")
    assert board.reviews()[1]["status"] == "approved"


def test_the_link_works_from_another_site(browser, board):
    with browser.new_context() as context:
        page = context.new_page()
        # The page is made up here, so nothing is sent to that name.
        link = f'<a href="{board.link}">Open</a>'
        page.route("http://chat.test/", lambda route: route.fulfill(content_type="text/html", body=link))
        page.goto("http://chat.test/")
        page.get_by_role("link").click()
        page.wait_for_url(f"{board.url}/")
        assert page.locator("h1").inner_text() == "Reviews"


def test_a_decision_that_is_sent_twice_is_saved_once_without_complaint(visit):
    submit()
    first, second = visit("/review/1"), visit("/review/1")
    for page in (first, second):
        decide(page, "Approve")
    assert second.get_by_role("alert").count() == 0
    assert [event[0] for event in events(second)] == ["approved", "submitted"]


def test_a_comment_outlives_the_token(visit):
    submit()
    page = visit("/review/1")
    page.context.clear_cookies()
    decide(page, "Reject", comment=f"A long thought. {MARKUP}")
    assert f"A long thought. {MARKUP}" in page.locator("body").inner_text()


def test_a_diff_marks_words_and_runs_forwards(visit, board):
    versions = [("", "approve"), (" Mails them.", "reject"), (" Sorts them.", "approve")]
    for number, (more, decision) in enumerate(versions, 1):
        submit(tool(description=SEARCHES + more))
        board.decide(decision, number)
    assert visit("/review/2").get_by_role("link", name="review 1").is_visible()
    assert "Mails" in (marked := "".join(visit("/review/2").locator(".pass mark").all_inner_texts()))
    assert SEARCHES[:10] not in marked
    assert visit("/review/1").get_by_text("no earlier approval").is_visible()


def test_a_change_inside_redacted_text_is_said_to_be_one(visit, board):
    for letter in "qr":
        submit(tool(description=f"{SEARCHES} ghp_{letter}7Zm3Xw5Rt2Bk9Lp4Vn8Hc6Jd1Fs0GyAe2Ui"))
        board.decide("approve", 1)
    assert visit("/review/2").get_by_text("inside text that is redacted").is_visible()


def test_later_runs_are_brought_to_the_reviewers_notice(visit, board):
    def post(*errors):
        fault = {"gate": 1, "in_definition": True, "severity": "error", "subject": None, "message": "It lacks `id`."}
        found = [fault | {"rule": rule, "fingerprint": rule} for rule in errors]
        ignored = [{"reason": "Known to us.", "finding": fault | {"rule": "hang", "fingerprint": "h"}}]
        reply = board.send("POST", "/api/reviews", json.dumps(run | {"findings": found, "ignored": ignored}))
        return json.loads(reply.text)["status"]

    run = submit(gates="1,5")
    post("crash")
    board.decide("reject")
    assert (post("crash"), post()) == ("rejected", "escalated")
    board.decide("approve")
    assert post("output-schema") == "approved"
    queue = visit().locator("table")
    assert queue.locator(".error").text_content() == "new error" and "1 error ignored" in queue.inner_text()
    page = visit("/review/1")
    assert "Known to us." in page.locator("#ignored").inner_text()
    assert page.locator(".item.error summary code").all_inner_texts() == ["id"]
    assert page.get_by_text("Gate 5").count() == 0
    assert page.locator("#tools code").all_inner_texts() == [it["name"] for it in run["tools"]]
    board.decide("approve")
    assert visit().locator("table .error").count() == 0
