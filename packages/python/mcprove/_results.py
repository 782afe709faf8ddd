"""What comes back: answers, reports and a mock's journal."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from ._bridge import Json, request_once
from ._errors import ExpectationError
from ._options import Pathish


@dataclass(frozen=True)
class UpstreamRequest:
    method: str
    origin: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    """Their names are in lower case."""
    body: str
    json: Any


@dataclass(frozen=True)
class Answer:
    """What a tool, a resource or a prompt gave. Nothing in it is redacted."""

    text: str
    """Its text blocks, joined by line feeds."""
    is_error: bool
    json: Any = field(repr=False)
    """Its structured content, or else its text read as JSON, or else None."""
    result: Json = field(repr=False)
    """The whole result, as the server sent it."""
    duration: float = field(repr=False)
    """In seconds."""
    effects: list[Json] | None = field(repr=False)
    """What the server did meanwhile, as in `{"did": "made", "path": …}`. Outside the sandbox this is None."""
    upstream: list[UpstreamRequest] = field(repr=False)
    """What it asked of the stand-in upstream meanwhile."""


def _data_of(result: Json, text: str) -> Any:
    """Read here, as the binary rounds an integer of over 64 bits."""
    if "structuredContent" in result:
        return result["structuredContent"]
    for candidate in (text, *text.split("\n")):
        try:
            return json.loads(candidate)
        except (ValueError, RecursionError):
            continue
    return None


def answer_of(sent: Json) -> Answer:
    result = json.loads(sent["frame"])["result"] if sent.get("frame") else sent["result"]
    return Answer(
        text=sent["text"],
        is_error=sent["is_error"],
        json=None if sent["json"] is None else _data_of(result, sent["text"]),
        result=result,
        duration=sent["duration_ms"] / 1000,
        effects=sent["effects"],
        upstream=[UpstreamRequest(**_fields_for(UpstreamRequest, request)) for request in sent["upstream"]],
    )


@dataclass(frozen=True)
class ToolCall:
    tool: str
    args: Any
    text: str = field(repr=False)
    """What the model was told, with secrets redacted."""
    is_error: bool


@dataclass(frozen=True)
class Conversation:
    """What a model did with a task."""

    text: str
    """Its last answer."""
    calls: list[ToolCall]
    tokens: int
    model: str


def conversation_of(sent: Json) -> Conversation:
    calls = [ToolCall(**_fields_for(ToolCall, call)) for call in sent["calls"]]
    return Conversation(**_fields_for(Conversation, sent, calls=calls))


@dataclass(frozen=True)
class Finding:
    rule: str
    gate: int
    severity: Literal["error", "warning", "info"]
    subject: str | None
    """The tool, resource or prompt concerned."""
    message: str
    remedy: str = field(repr=False)
    fingerprint: str = field(repr=False)
    text: str = field(repr=False)
    """All of it, with its evidence, as a terminal would show it."""


@dataclass(frozen=True)
class Case:
    name: str
    file: str | None
    line: int | None
    status: Literal["pass", "fail", "skip"]
    note: str | None
    text: str = field(repr=False)
    """Its failures, as a terminal would show them."""


@dataclass(frozen=True)
class JournalEntry:
    """One call of a mock. It has one of `tool`, `prompt` and `resource`."""

    tool: str | None
    prompt: str | None
    resource: str | None
    args: Json
    client: str
    """The `client` in the URL's query, or else the name that the client gave."""
    session: str | None
    time: str
    """In RFC 3339."""
    headers: dict[str, str] = field(repr=False)
    cancelled: bool
    """The client gave up before it had the answer."""


def journal_of(sent: list[Json]) -> list[JournalEntry]:
    return [JournalEntry(**_fields_for(JournalEntry, entry)) for entry in sent]


def _fields_for(kind: Any, sent: Json, **more: Any) -> Json:
    return {**{name: sent.get(name) for name in kind.__dataclass_fields__}, **more}


class Report:
    """As text, it reads as it would in a terminal."""

    def __init__(self, sent: Json) -> None:
        self.json: Json = sent["report"]
        """Everything, as `--format json` gives it."""
        self.verdict: Literal["passed", "failed", "untested"] = self.json["verdict"]
        findings, cases = zip(self.json["findings"], sent["findings"]), zip(self.json["cases"], sent["cases"])
        self.findings = [Finding(**_fields_for(Finding, finding, text=text)) for finding, text in findings]
        self.cases = [Case(**_fields_for(Case, case, text=text)) for case, text in cases]
        self.coverage: Json | None = self.json.get("coverage")
        """For `tools`, `parameters`, `resources` and `prompts`, the names that are `covered` and `uncovered`."""
        self.log: str = sent.get("log", "")
        """The last frames of a suite's traffic."""
        self._text: str = sent["text"]

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def assert_passed(self) -> None:
        """Raises the whole report, unless it passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise ExpectationError(self._text)

    def save(self, path: Pathish) -> None:
        """The format goes by the name: .json, .xml (JUnit), .sarif, .md, .html, .svg or .txt."""
        request_once("save", {"path": path, "report": self.json})

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {len(self.findings)} findings, {len(self.cases)} tests>"
