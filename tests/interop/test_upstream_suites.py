"""A suite's stubs for the web API that its server wraps."""

import contextlib
import http.server
import json
import os
import threading
from pathlib import Path

import pytest

from harness import BINARY, ROOT, free_port, mcprove, report, run, write_yaml
from sandbox_harness import needs_sandbox
from upstream_harness import KEY, POINTED_SHOP, SHOPS, run_suite

ITEM = {"request": {"method": "get", "path": "/v1/items/7"}, "json": {"name": "Kettle"}}


def get(item="7", **expect):
    return {"tool": "get_item", "args": {"id": item}, "expect": expect}


def order(**expect):
    return {"tool": "place_order", "args": {"id": "7", "count": 2}, "expect": expect}


@needs_sandbox
@pytest.mark.parametrize(("shop", "port"), [("node", 443), ("python", 8443)])
def test_a_fixed_https_address_is_answered_with_no_change_to_the_server(shop, port):
    asked = [{"host": "api.shop.test", "path": "/v1/items/7"}]
    step = get(json={"name": "Kettle"}, upstream=asked, effects={"connects": [f"api.shop.test:{port}"], "writes": []})
    # The server would otherwise turn to this port, where nothing listens.
    proxied = {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}
    tests = {"twice": {"steps": [step, step]}}
    flags = ["--save-transcript", "calls.jsonl"]
    assert run_suite(SHOPS[shop], tests, *flags, upstream=[ITEM], env=proxied, status=0) == {"twice": ""}

    transcript = Path("calls.jsonl").read_text()
    events = [event for event in map(json.loads, transcript.splitlines()) if event.get("event") == "upstream"]
    assert [(it["request"]["origin"].split(":")[:2], it["reply"]["status"]) for it in events] == [
        (["https", "//api.shop.test"], 200)
    ] * 2
    assert KEY not in transcript


@needs_sandbox
@pytest.mark.parametrize("origin", ["https://192.0.2.7", "http://localhost:{}", "http://[2001:db8::7]:81"])
def test_so_is_any_other_host_and_port(origin):
    server = SHOPS["node"] | {"env": {"SHOP_API": origin.format(free_port())}}
    tests = {"one": {"steps": [get(json={"name": "Kettle"})]}}
    assert run_suite(server, tests, upstream=[ITEM], status=0) == {"one": ""}


@needs_sandbox
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_machines_search_domains_are_no_part_of_a_name():
    """As in a Kubernetes pod. The file is replaced in a mount namespace of the test's own."""
    Path("resolv.conf").write_text("search svc.cluster.local\nnameserver 127.0.0.1\noptions ndots:5\n")
    step = get(effects={"connects": ["api.shop.test:443"]})
    suite = write_yaml("suite.yaml", {"server": SHOPS["node"], "upstream": [ITEM], "steps": [step]})
    replacing = ["unshare", "--mount", "sh", "-c", 'mount --bind resolv.conf /etc/resolv.conf && exec "$@"', "sh"]
    run(*replacing, BINARY, "test", suite)


def test_sequences_faults_delays_and_variables():
    turns = [{"fault": fault} for fault in ("drop", "http_429", "bad_json", "hang")]
    turns += [{"status": 404, "text": "gone"}, {"json": [1]}]
    said = ["fetch failed", "429", "JSON", "timeout", "404"]
    placed = {"request": {"path": "/v1/orders", "json": {"count": {"$gt": 1}}}, "json": {"id": "o{{request.json.id}}"}}
    tests = {
        "in turn": {
            "upstream": [{"request": {"path": "/v1/items/*"}, "sequence": turns}],
            "steps": [*(get(is_error=True, contains=[text]) for text in said), get(json=[1]), get(json=[1])],
        },
        "own stubs first": {
            "upstream": [ITEM | {"json": {"name": "Pot"}, "times": 1}],
            "steps": [get(json={"name": "Pot"}), get(json={"name": "Kettle"})],
        },
        "too late": {"upstream": [ITEM | {"delay": "1m"}], "steps": [get(is_error=True, contains=["timeout"])]},
        "captured": {
            "upstream": [placed, {"request": {"path": "/v1/items/{{order}}"}, "json": "found"}],
            "steps": [
                order(upstream={"$length": 1}) | {"capture": {"order": "$.order"}},
                get("{{order}}", contains=["found"], upstream=[{"path": "/v1/items/o7"}]),
            ],
        },
    }
    assert set(run_suite(POINTED_SHOP, tests, upstream=[ITEM], status=0).values()) == {""}


def test_an_unmatched_request_fails_the_test_and_shows_the_nearest_stub():
    others = [{"request": {"path": "/v1/orders"}}, ITEM, {"request": {"path": "/health"}}]
    suite = {"server": POINTED_SHOP, "upstream": others, "steps": [get("8", is_error=True)]}
    (case,) = report("test", write_yaml("suite.yaml", suite), status=1)["cases"]
    (failure,) = case["failures"]
    assert failure["message"].startswith("no stub for GET http://127.0.0.1:")
    assert 'path is "/v1/items/8", not "/v1/items/7"' in failure["actual"]
    line = failure["location"]["line"]
    assert "/v1/items/7" in "".join(Path("suite.yaml").read_text().splitlines()[line - 1 : line + 2])


def test_expectations_on_requests_can_fail():
    tests = {
        "none": {"steps": [get(upstream=[])]},
        "other": {"steps": [get(upstream=[{"method": "DELETE", "headers": {"Authorization": "Bearer x"}}])]},
        "matcher": {"steps": [get(upstream={"$any": {"path": "/v1/orders"}})]},
        "used up": {"upstream": [ITEM | {"request": {"path": "/v1/items/1"}, "times": 0}], "steps": [get("1")]},
    }
    failed = run_suite(POINTED_SHOP, tests, upstream=[ITEM], status=1)
    assert failed["none"].endswith("/v1/items/7") and failed["matcher"].endswith("/v1/items/7")
    assert 'method is "GET", not "DELETE"\nheaders.authorization has another value' in failed["other"]
    assert "used up" in failed["used up"]


@contextlib.contextmanager
def real_service():
    """Each answer differs, and holds a token."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            server.keys.append(self.headers["authorization"])
            body = json.dumps({"id": len(server.keys), "access_token": "handed-out-91c2"}).encode()
            self.send_response(200)
            self.send_header("content-length", len(body))
            self.send_header("set-cookie", "session=private-77d1")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys = []
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_real_traffic_is_recorded_once_and_replayed_with_another_key():
    tests = {
        "reads": {"steps": [get(json={"id": 1}), get(json={"id": 2})]},
        "writes": {"steps": [order(json={"order": 3})]},
    }
    with real_service() as service:
        upstream = [{"recording": "shop.json", "from": f"http://127.0.0.1:{service.server_port}"}]
        assert "no stubs" in run_suite(POINTED_SHOP, tests, upstream=upstream, status=1)["reads"]
        assert service.keys == []
        real = {"KEY": "real-key-5b3e71"}
        run_suite(POINTED_SHOP, tests, "--record-upstream", upstream=upstream, env=real, status=0)
        assert service.keys == ["Bearer real-key-5b3e71"] * 3
        recorded = Path("shop.json").read_text()
        # The answers now differ, so the run fails and must keep the file.
        run_suite(POINTED_SHOP, tests, "--record-upstream", upstream=upstream, status=1)
    assert Path("shop.json").read_text() == recorded
    assert [secret for secret in ("real-key", "handed-out", "private") if secret in recorded] == []
    run_suite(POINTED_SHOP, tests, upstream=upstream, status=0)

    tests["writes"]["steps"][0]["args"]["count"] = 3
    assert "json is" in run_suite(POINTED_SHOP, tests, upstream=upstream, status=1)["writes"]


def test_braces_in_a_recorded_reply_are_played_as_they_were():
    stub = {"request": {"method": "GET"}, "json": {"name": "{{request.method}}"}}
    Path("shop.json").write_text(json.dumps({"mcprove_upstream": 1, "tests": {"reads": [stub]}}))
    tests = {"reads": {"steps": [get(json={"name": {"$matches": "^[{]+request"}})]}}
    assert run_suite(POINTED_SHOP, tests, upstream=[{"recording": "shop.json"}], status=0) == {"reads": ""}


def test_load_gets_the_stubs_too():
    write_yaml("suite.yaml", {"server": POINTED_SHOP, "upstream": [ITEM], "steps": [get(json={"name": "Kettle"})]})
    load = report("bench", "--suite", "suite.yaml", "--allow", "get_item", "--duration", "200ms", status=0)["load"]
    assert load["requests"] and not load["errors"]


@pytest.mark.parametrize(
    ("stub", "said"),
    [
        ({"json": {}}, "`request`"),
        ({"request": {"path": "/a?b=1"}}, "under `query`"),
        ({"request": {"path": "https://api.shop.test/a"}}, "under `host`"),
        ({"request": {"pth": "/a"}}, "did you mean `path`"),
        ({"request": {}, "json": 1, "text": "a"}, "one answer"),
        ({"request": {}, "status": 99}, "200 to 599"),
        ({"request": {}, "fault": "exit"}, "the faults are"),
        ({"request": {}, "sequence": []}, "may not be empty"),
        ({"request": {}, "headers": {"a": "b\nc"}}, "does not allow"),
        ({"recording": "shop.yaml"}, ".json"),
        ({"recording": "newer.json"}, "newer than this mcprove"),
    ],
)
def test_a_bad_stub_is_refused(stub, said):
    Path("newer.json").write_text('{"mcprove_upstream": 2}')
    suite = write_yaml("suite.yaml", {"server": POINTED_SHOP, "upstream": [stub], "steps": [get()]})
    assert said in mcprove("test", suite, status=2).stderr


def test_a_server_that_runs_elsewhere_cannot_be_stubbed():
    suite = write_yaml("suite.yaml", {"upstream": [ITEM], "steps": [get()]})
    assert "mcprove starts" in mcprove("test", suite, f"http://127.0.0.1:{free_port()}/mcp", status=2).stderr


def test_a_recording_of_version_1_replays():
    upstream = [{"recording": str(ROOT / "crates/mcprove/tests/formats/v1/upstream-recording.json")}]
    tests = {"reads": {"steps": [get(json={"id": 1}), get(json={"id": 2}), get(json={"id": 2})]}}
    assert run_suite(POINTED_SHOP, tests, upstream=upstream, status=0) == {"reads": ""}
