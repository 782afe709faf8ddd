"""Who may use the dashboard, and its API. Other hosts appear only in headers."""

import json
import re

import pytest

from dashboard_harness import dashboard, submit
from harness import mcprove, report
from judge_harness import contract, mock

FORM = "reviewer=team&comment=why&version=1"
ROUTES = [("GET", path) for path in ("/", "/audit", "/review/1", "/api/reviews", "/missing")]
ROUTES += [("POST", path) for path in ("/api/reviews", "/review/1/approve", "/review/1/reject", "/review/1/escalate")]


@pytest.fixture
def board():
    submit()
    with dashboard("--allow-host", "reviews.test") as board:
        yield board


def cookie_of(board):
    cookie = board.send("GET", f"/?token={board.token}", headers={}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and board.token not in cookie
    return {"Cookie": cookie.split(";")[0]}


def test_every_route_needs_the_token(board):
    name = cookie_of(board)["Cookie"].split("=")[0]
    wrong = [{}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {board.token[:-1]}"}, {"Cookie": f"{name}="}]
    for method, path in ROUTES:
        for headers in wrong:
            reply = board.send(method, f"{path}?token=wrong", FORM if method == "POST" else None, headers)
            assert reply.status == 401 and "notes" not in reply.text and "set-cookie" not in reply.headers, path
    assert board.send("GET", "/api/reviews", headers=cookie_of(board)).status == 401
    assert board.reviews()[1]["status"] == "pending"


def test_the_token_is_new_unless_it_is_set(board):
    with dashboard() as other, dashboard(env={"MCPROVE_DASHBOARD_TOKEN": "t" * 16}) as fixed:
        assert other.token != board.token and fixed.token == "t" * 16
    mcprove("dashboard", "--port", 0, env={"MCPROVE_DASHBOARD_TOKEN": "short"}, status=2)


def test_a_browser_needs_the_forms_own_token(board):
    cookie = cookie_of(board)
    page = board.send("GET", "/review/1", headers=cookie)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    [csrf] = re.findall(r'name="csrf" value="(\w+)"', page.text)
    assert [board.decide("approve", headers=cookie, **form) for form in ({}, {"csrf": ""}, {"csrf": "0"})] == [403] * 3
    assert board.send("GET", f"/review/1/approve?{FORM}&csrf={csrf}", headers=cookie).status == 404
    assert board.decide("approve", headers=cookie, csrf=csrf) == 303


def test_origin_and_host(board):
    def status(**headers):
        return board.decide("escalate", headers=board.bearer | headers)

    origins = ["http://other.test", "null", f"http://127.0.0.1:{board.port + 1}", "https://reviews.test"]
    hosts = ["other.test", f"other.test:{board.port}", "localhost.other.test", "reviews.test.other.test"]
    assert {status(Origin=origin) for origin in origins} | {status(Host=host) for host in hosts} == {403}
    assert status(Host="other.test", Origin="http://other.test") == 403
    assert board.reviews()[1]["status"] == "pending"
    assert status(Origin=board.url) == status(Host="reviews.test", Origin="https://reviews.test") == 303


def test_forms_that_are_refused(board):
    forms = [{"reviewer": " "}, {"reviewer": "MCProve"}, {"comment": ""}, {"comment": "x" * 4001}]
    assert [board.decide("reject", **form) for form in forms] == [400] * 4
    assert (board.decide("reject", version=""), board.decide("reject", 9, version=1)) == (409, 404)
    assert board.reviews()[1]["status"] == "pending"


def test_being_pending_elsewhere_is_no_error_of_the_server():
    result = submit(gates="1,5", flags=["--db-dir", "ci"])
    with dashboard() as board:
        assert board.send("POST", "/api/reviews", json.dumps(result)).status == 200
        assert "review 1 is pending" not in board.send("GET", "/review/1").text


def test_ci_submits_a_report():
    def post(body):
        reply = board.send("POST", "/api/reviews", body if isinstance(body, str) else json.dumps(body))
        return reply.status, json.loads(reply.text)

    result = report("check", "--gates", "1", *mock())
    with dashboard() as board:
        status, review = post(result)
        assert (status, review["id"], review["status"]) == (200, 1, "pending")
        assert post(result | {"review": review | {"status": "approved"}}) == (200, review)
        unfit = ["", "{}", "[" * 9999, result | {"partial": True}, report("check", contract())]
        assert [post(body)[0] for body in unfit] == [400, 400, 400, 422, 422]
        board.decide("approve")
        assert (post(result)[1]["status"], list(board.reviews())) == ("approved", [1])
    assert report("check", "--gates", "5", *mock(), status=0)["review"]["contract_hash"] == review["contract_hash"]
