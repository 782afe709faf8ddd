"""mcprove's message-shape rules agree with the official schemas, on real traffic and seeded mutations of it.

mcprove merges findings that have one cause, but lists the revisions that each was seen in. So a transcript here
holds one message for each revision, and one run of `check` gives five verdicts.
"""

import copy
import functools
import itertools
import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

import jsonschema
import pytest

from harness import DATA, MODERN, REVISIONS, mcprove, needs_data

pytestmark = [needs_data, pytest.mark.slow]

SEED = 1
MUTANTS_PER_REVISION = 200
DROP = "(dropped)"
OTHER_VALUES = [None, True, 7, -1.5, "text", [], {}]
# On stdio, a notification without `jsonrpc` cannot be told from a log line in JSON, and is reported as one.
SHAPE_RULES = ["message-shape", "message-envelope", "newer-feature", "stdout-not-json", "task-lifecycle"]
RESULT_TYPES = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "resources/subscribe": "EmptyResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
    "ping": "EmptyResult",
}


@dataclass(frozen=True)
class Sample:
    revision: str
    request: dict | None  # what `message` answers
    message: dict
    change: tuple = ((), "unchanged")

    @property
    def method(self):
        return (self.request or self.message).get("method")

    def __str__(self):
        path, value = self.change
        return f"{self.revision} {self.method}: {'.'.join(map(str, path))} = {value!r}"


class Official:
    """The verdict of one revision's schema."""

    def __init__(self, revision):
        self.revision = revision
        self.schema = json.loads((DATA / f"mcp-schema/{revision}.json").read_text())
        self.key = "$defs" if "$defs" in self.schema else "definitions"
        types = self.schema[self.key]
        self.by_method = {
            (kind["properties"]["method"]["const"], name.endswith("Request")): name
            for name, kind in types.items()
            if "const" in kind.get("properties", {}).get("method", {})
        }

    def fits(self, value, name):
        schema = self.schema | {"$ref": f"#/{self.key}/{name}"}
        return jsonschema.validators.validator_for(schema)(schema).is_valid(value)

    def accepts(self, sample):
        message = sample.message
        if not self.fits(message, "JSONRPCMessage"):
            return False
        if "result" in message:
            result = message["result"]
            if sample.method == "tools/call" and "task" in sample.request["params"]:
                return self.fits(result, "CreateTaskResult")
            interim = self.revision == MODERN and result.get("resultType") == "input_required"
            return self.fits(result, "InputRequiredResult" if interim else RESULT_TYPES[sample.method])
        name = self.by_method.get((message.get("method"), "id" in message))
        return name is None or self.fits(message, name)


official = functools.cache(Official)


def record(*args):
    """The server's messages in one run, other than its answers to requests that were wrong on purpose."""
    mcprove(args[0], "--save-transcript", "traffic.jsonl", *args[1:])
    events = [json.loads(line) for line in Path("traffic.jsonl").read_text().splitlines()[1:]]
    revisions = {event["conn"]: event["revision"] for event in events if event["event"] == "ready"}
    requests = {}
    for event in events:
        conn = event["conn"]
        if conn not in revisions or event["event"] not in ("send", "receive"):
            continue
        try:
            message = json.loads(event["text"])
        except ValueError:
            continue
        if not isinstance(message, dict):
            continue
        key = (conn, json.dumps(message.get("id")))
        if event["event"] == "send":
            if message.get("method") in RESULT_TYPES and official(revisions[conn]).fits(message, "ClientRequest"):
                version = message.get("params", {}).get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")
                if version in (None, revisions[conn]):
                    requests[key] = message
        elif "method" in message:
            yield Sample(revisions[conn], None, message)
        elif key in requests:
            yield Sample(revisions[conn], requests.pop(key), message)


def real_traffic(peer):
    everything = ["--", "mcp-server-everything"]
    for revision in REVISIONS[:-1]:
        yield from record("test", Path(__file__).with_name("traffic.yaml"), "--protocol", revision)
    for revision in REVISIONS[2:-1]:
        flags = ["--protocol", revision, "--elicitation", '{"name":"x"}']
        yield from record("call", "trigger-elicitation-request", *flags, *everything)
    yield from record("check", "--gates", "1,9,10", *everything)
    yield from record("check", *peer("ts", "stdio"))
    yield from record("check", "--allow", "add", "--protocol", MODERN, *peer("py", "http"))
    yield from record("call", "ask_name", "--elicitation", '{"name":"x"}', *peer("ts", "http"))


def paths(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from paths(member, (*path, key))


def place(sample, path):
    """The same for any item of a list and any property of a schema, so that long lists do not take every mutant."""
    steps = zip(("", *path), path, strict=False)
    return sample.method, *("*" if isinstance(step, int) or parent == "properties" else step for parent, step in steps)


def mutated(sample, path, value):
    message = copy.deepcopy(sample.message)
    parent = functools.reduce(lambda it, step: it[step], path[:-1], message)
    if value == DROP:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return replace(sample, message=message, change=(path, value))


def mutants(samples, rng):
    """Goes round all places in turn, with another change each time."""
    places = {}
    for sample in samples:
        for path in paths(sample.message):
            # Every method has the same envelope, which counts once for each kind of message.
            key = (tuple(sorted(sample.message)), *path) if len(path) == 1 else place(sample, path)
            places.setdefault(key, []).append((sample, path))
    order = sorted(places, key=repr)
    rng.shuffle(order)
    made = set()
    for key in itertools.cycle(order):
        value = DROP if rng.random() < 0.35 else rng.choice(OTHER_VALUES)
        original, path = rng.choice(places[key])
        mutant = mutated(original, path, value)
        if mutant.message != original.message and (key, repr(value)) not in made:
            made.add((key, repr(value)))
            yield mutant


def distinct(samples):
    """One sample of each outline."""
    outlines = {(it.revision, frozenset(place(it, path) for path in paths(it.message))): it for it in samples}
    return list(outlines.values())


def transcript(samples):
    yield {"mcprove_transcript": 1}
    for conn, sample in enumerate(samples, 1):
        events = [{"event": "open", "transport": "stdio", "target": "server"}]
        if sample.request:
            events.append({"event": "send", "seq": conn, "text": json.dumps(sample.request)})
        events.append({"event": "receive", "text": json.dumps(sample.message)})
        is_handshake = sample.request and sample.method in ("initialize", "server/discover")
        events.insert(len(events) if is_handshake else 1, {"event": "ready", "revision": sample.revision})
        yield from ({"us": 1000 * conn + index, "conn": conn, **event} for index, event in enumerate(events))


def rejected_revisions(samples):
    Path("mutants.jsonl").write_text("".join(json.dumps(event) + "\n" for event in transcript(samples)))
    result = json.loads(mcprove("check", "mutants.jsonl", "--gates", "1", "--format", "json", status=(0, 1)).stdout)
    return {
        revision
        for whole in result["findings"]
        for finding in whole.get("parts", [whole])
        if finding["rule"] in SHAPE_RULES and finding["severity"] != "info"
        for revision in finding["revisions"]
    }


def deliberate_difference(sample, we_accept):
    """Why mcprove's verdict is meant to differ from the schema's, if it is."""
    message = sample.message
    if we_accept and "error" in message and message.get("id") is None:
        return "JSON-RPC 2.0 gives no usable id to an error about a request that could not be read"
    if not we_accept and "method" in message and type(message.get("id", 0)) not in (int, str):
        return "the schema takes a request with a bad id for a notification, which the specification says has no id"
    return None


def test_verdicts_agree_with_the_official_schemas(peer):
    real = distinct(real_traffic(peer))
    rng = random.Random(SEED)
    columns = []
    for revision in REVISIONS:
        samples = [sample for sample in real if sample.revision == revision]
        assert {"tools/list", "tools/call", "resources/read", "prompts/get"} <= {it.method for it in samples}, revision
        # A mutant of a message that is invalid already would prove little.
        valid = [sample for sample in samples if official(revision).accepts(sample)]
        columns.append([*samples, *itertools.islice(mutants(valid, rng), MUTANTS_PER_REVISION)])

    invalid, excused, disagreements = 0, [], []
    for row in itertools.zip_longest(*columns):
        samples = [sample for sample in row if sample]
        rejected = rejected_revisions(samples)
        for sample in samples:
            ours, theirs = sample.revision not in rejected, official(sample.revision).accepts(sample)
            invalid += not theirs
            if ours != theirs and (reason := deliberate_difference(sample, ours)):
                excused.append(f"{sample}: {reason}")
            elif ours != theirs:
                disagreements.append(f"{sample}: mcprove {'accepts' if ours else 'rejects'} it")

    total = sum(map(len, columns))
    print(f"{len(real)} real messages, {total - len(real)} mutants; {invalid} invalid")
    print(f"{len(excused)} differ on purpose:", *excused, sep="\n")
    assert not disagreements, "\n".join(disagreements)
    assert 0.25 < invalid / total < 0.9, "both verdicts must be common for agreement to mean anything"
