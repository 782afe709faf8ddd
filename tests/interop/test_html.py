"""The HTML report in headless Chromium."""

import json
from pathlib import Path

import pytest

from harness import report, write_yaml, zoo

MARKUP = '</summary></script><img src=pixel.png onerror="window.injected=1"><script>window.injected=1</script>'


@pytest.fixture
def visit(browser):
    """Opens report.html, which must load nothing else and raise no error."""
    with browser.new_context(offline=True) as context:
        page, requests, errors = context.new_page(), [], []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        url = Path("report.html").resolve().as_uri()

        def visit():
            page.goto(url)
            return page

        yield visit
        assert requests == [url]
        assert errors == []


def shown(page):
    return page.locator(".item:visible > summary").all_inner_texts()


def run_suite():
    call = {"tool": "echo_text", "args": {"message": MARKUP}}
    write_yaml("suite/1.yaml", {"name": "apple", "assert": call})
    write_yaml("suite/2.yaml", {"name": f"banana {MARKUP}", "assert": call | {"expect": {"equals": f"{MARKUP}!"}}})
    write_yaml("suite/3.yaml", {"name": "cherry", "skip": True, "assert": call})
    report("test", "suite", "--report", "report.html", *zoo("decoy-echo"), status=1)


def assert_markup_is_text(page):
    assert any(MARKUP in text for text in shown(page))
    assert page.evaluate("window.injected") is None
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_load_is_drawn(visit):
    write_yaml("suite/1.yaml", {"name": MARKUP, "assert": {"tool": "echo_text", "args": {"message": "a"}}})
    report("bench", "--suite", "suite", "--rate", "50", "-d", "1s", "--report", "report.html", *zoo("decoy-echo"))
    page = visit()
    assert page.locator("td code").all_inner_texts() == [MARKUP]
    charts = page.locator("figure b").all_inner_texts()
    assert charts == ["Throughput", "Latency", "Latency by percentile", "Server memory"]
    assert all(line.bounding_box()["width"] > 100 for line in page.locator("figure path.info").all())


def test_a_backlog_that_drains_is_not_drawn_as_load(visit):
    write_yaml("stubs.yaml", {"stubs": [{"tool": "slow", "text": "done", "delay": "1500ms"}]})
    pace = ["--rate", "20", "--concurrency", "40", "-d", "1s", "--warmup", "0s", "--allow", "slow"]
    mock = ["mcprove", "mock", "--stubs", "stubs.yaml"]
    report("bench", "--tool", "slow", *pace, "--report", "report.html", "--", *mock)
    page = visit()
    assert page.locator("figure b").all_inner_texts()[:2] == ["Latency", "Latency by percentile"]
    assert page.locator("figure").first.locator("rect").count() == 1
    assert page.locator("figure").nth(1).locator(".x span").all_inner_texts() == ["p50", "p95", "p99"]


def test_filters_on_tests(visit):
    def fruit():
        return [name for name in ("apple", "banana", "cherry") if any(name in text for text in shown(page))]

    run_suite()
    page = visit()
    assert fruit() == ["apple", "banana", "cherry"]
    page.get_by_label("passed").uncheck()
    assert fruit() == ["banana", "cherry"]
    page.get_by_label("Filter").fill("CHER")
    assert fruit() == ["cherry"]
    page.get_by_label("Filter").fill("cherry  skip ")
    assert fruit() == ["cherry"]
    page.get_by_label("skipped").uncheck()
    assert fruit() == []


def test_filters_on_findings(visit):
    severities = [it["severity"] for it in report("check", "--demo", "--report", "report.html")["findings"]]
    page = visit()
    assert len(shown(page)) == len(severities) - severities.count("info")
    page.get_by_label("info").check()
    assert len(shown(page)) == len(severities)
    page.get_by_label("errors").uncheck()
    assert len(shown(page)) == len(severities) - severities.count("error") < len(severities)
    assert "`" not in "".join(shown(page))
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        cells = [it.bounding_box() for it in page.locator("#tools td:visible").all()]
        assert cells and all(it["x"] + it["width"] <= width for it in cells)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_markup_in_a_test_stays_text(visit):
    run_suite()
    assert_markup_is_text(visit())


def test_markup_in_a_tool_name_stays_text(visit):
    tool = {"name": MARKUP, "description": MARKUP, "inputSchema": {"type": "object"}}
    contract = {"mcpdesc": "0.7.0", "info": {"name": MARKUP, "version": "1"}, "tools": [tool]}
    Path("contract.json").write_text(json.dumps(contract))
    report("check", "contract.json", "--report", "report.html")
    assert_markup_is_text(visit())


def test_light_and_dark(visit):
    def brightness(style):
        channels = page.evaluate(f"getComputedStyle(document.body).{style}.match(/[0-9.]+/g).slice(0, 3)")
        return sum(map(float, channels)) / (3 * 255)

    run_suite()
    page = visit()
    page.emulate_media(color_scheme="light")
    assert brightness("color") < 0.3 and brightness("backgroundColor") > 0.7
    page.emulate_media(color_scheme="dark")
    assert brightness("color") > 0.7 and brightness("backgroundColor") < 0.3
