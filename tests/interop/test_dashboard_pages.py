"""The dashboard in headless Chromium."""

import pytest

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
