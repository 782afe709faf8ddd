"""A scripted model on loopback that speaks both APIs, and a small server for it to judge."""

import contextlib
import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path

from harness import BINARY, report, write_yaml

APIS = ["anthropic", "openai"]
KEY = "-".join(["made", "up", "for", "the", "scripted", "model"])
KEYS = {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
RULES = ["description", "parameters", "responses", "errors", "readiness", "chains", "tool-choice"]
SEARCHES = "Search the notes for a word, and return the titles that hold it."


def tool(name="search_notes", description=SEARCHES, **more):
    word = {"type": "string", "description": "The word to look for.", "maxLength": 100}
    schema = {"type": "object", "properties": {"word": word}, "required": ["word"], "additionalProperties": False}
    hints = {"readOnlyHint": True, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints} | more


TWO_TOOLS = [tool(), tool("count_notes", "Count the notes that hold a word, and return that number.")]


def contract(*tools, name="notes", version="1.0.0"):
    described = {"mcpdesc": "0.7.0", "info": {"name": name, "version": version}, "tools": list(tools) or [tool()]}
    described["transports"] = [{"type": "stdio", "command": "notes"}]
    Path("contract.json").write_text(json.dumps(described))
    return "contract.json"


def mock(*tools, answer="Found: Sourdough loaf"):
    """The TARGET for a live server with these tools."""
    stubs = write_yaml("stubs.yaml", {"stubs": [{"tool": "*", "text": answer}]})
    return ["--", BINARY, "mock", contract(*tools), "--stubs", stubs]


def only(*rules):
    write_yaml("mcprove.yaml", {"severities": {f"judge-{rule}": "off" for rule in RULES if rule not in rules}})


def verdict(score, *quotes):
    found = [{"quote": quote, "problem": "It is vague.", "fix": "Say which notes."} for quote in quotes]
    return {"findings": found, "score": score}


@dataclass
class Failure:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)


@dataclass
class Stopped:
    """A good answer that ended for a bad reason: `length` or `refusal`."""

    reason: str


class Calls(list):
    """A reply that calls tools: pairs of a name and its arguments, which are sent as they are if they are text."""

    is_cut_off = False


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def data(self):
        if "tools" in self.body:
            tasks = [it["content"] for it in self.body["messages"] if it["role"] == "user"]
            return {"task": [it for it in tasks if isinstance(it, str)][-1], "tools": self.body["tools"]}
        return json.loads(self.user.removeprefix("<data>").removesuffix("</data>"))

    @property
    def results(self):
        """The texts that the tools have given so far."""
        messages = self.body["messages"]
        blocks = [block for it in messages if isinstance(it.get("content"), list) for block in it["content"]]
        return [it["content"] for it in messages + blocks if "tool_call_id" in it or "tool_use_id" in it]

    @property
    def kind(self):
        if isinstance(self.data, list):
            return "summary"
        return "choice" if "task" in self.data else "task" if "name" in self.data else "evaluation"


def content(request):
    """What a model says that finds nothing wrong, and makes no mistake."""
    if request.kind == "task":
        return {"task": f"Use {request.data['name']}"}
    if request.kind == "choice":
        return Calls([(request.data["task"].removeprefix("Use "), {"word": "bread"})])
    return verdict(5)


def with_calls(reply, calls):
    named = [(f"id_{uuid.uuid4().hex}", name, arguments) for name, arguments in calls]
    if "content" in reply:
        reply["content"][1:] = [{"type": "tool_use", "id": id, "name": name, "input": it} for id, name, it in named]
        return reply | {"stop_reason": "max_tokens" if calls.is_cut_off else "tool_use"}
    functions = [
        (id, {"name": name, "arguments": it if isinstance(it, str) else json.dumps(it)}) for id, name, it in named
    ]
    (choice,) = reply["choices"]
    choice["message"] |= {
        "content": None,
        "tool_calls": [{"id": id, "type": "function", "function": it} for id, it in functions],
    }
    choice["finish_reason"] = "length" if calls.is_cut_off else "tool_calls"
    return reply


def objection(request):
    """What the real API would refuse in a request with tools."""
    messages, is_anthropic = request.body["messages"], request.path.endswith("/messages")
    for tool in request.body.get("tools", []):
        name, schema = (
            (tool["name"], tool["input_schema"]) if is_anthropic else map(tool["function"].get, ["name", "parameters"])
        )
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) or schema["type"] != "object":
            return f"bad tool {name}"
    for place, message in enumerate(messages):
        if message["role"] != "assistant":
            continue
        if is_anthropic:
            asked = [
                it["id"] for it in message["content"] if it["type"] == "tool_use" and isinstance(it["input"], dict)
            ]
            following = messages[place + 1]["content"]
            answered = [] if isinstance(following, str) else [it["tool_use_id"] for it in following]
            if message["content"][0]["type"] != "thinking":
                return "thinking must be passed back"
        else:
            asked = [it["id"] for it in message.get("tool_calls", [])]
            answered = [it["tool_call_id"] for it in takewhile(lambda it: it["role"] == "tool", messages[place + 1 :])]
        if asked != answered:
            return "each call needs its result, straight after it"
    return None


def completion(path, said):
    if isinstance(said, Calls):
        return with_calls(completion(path, ""), said)
    stop = said.reason if isinstance(said, Stopped) else None
    text = said if isinstance(said, str) else json.dumps(verdict(5) if stop else said)
    if path.endswith("/messages"):
        return {
            "content": [{"type": "thinking", "thinking": json.dumps(verdict(1))}, {"type": "text", "text": text}],
            "stop_reason": {None: "end_turn", "length": "max_tokens", "refusal": "refusal"}[stop],
            "usage": {"input_tokens": 400, "output_tokens": 50},
        }
    message = {"role": "assistant", "content": text, "refusal": "I cannot." if stop == "refusal" else None}
    choice = {"message": message, "finish_reason": "length" if stop == "length" else "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 400, "completion_tokens": 50}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        why = objection(request)
        said = Failure(400, why) if why else self.server.scripts.get(request.kind, content)(request)
        if isinstance(said, Failure):
            status, headers, reply = said.status, said.headers, {"error": {"message": said.message}}
        else:
            status, headers, reply = 200, {}, completion(self.path, said)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.scripts = f"http://127.0.0.1:{self.server_port}", [], {}

    def says(self, *replies, to="evaluation"):
        """In turn, and then the last one for good."""
        waiting = iter(replies)
        self.scripts[to] = lambda _: next(waiting, replies[-1])

    def asked(self, kind):
        return [request for request in self.requests if request.kind == kind]

    def flags(self, api="openai"):
        return ["--llm-provider", api, "--llm-model", "scripted", "--llm-base-url", self.url]

    def judge(self, *args, api="openai", gates="4", status=0, env=KEYS):
        return report("check", "--gates", gates, *self.flags(api), *args, status=status, env=env)


@contextlib.contextmanager
def scripted_model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


def gate(result, number):
    return {it["number"]: it["status"] for it in result["gates"]}.get(number)


def reasons(result):
    return "\n".join(f"{it['subject']}: {it['reason']}" for it in result["skipped"])
