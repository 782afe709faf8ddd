"""Recordings of any length, in which every call and every answer is different."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs.calls import INITIALIZE, INITIALIZED, REVISION, Call, Json, compact, text_result

TOOL: Json = {
    "name": "get_order",
    "description": "Get the state of an order.",
    "inputSchema": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "region": {"type": "string", "enum": ["eu", "us", "ap"]}},
        "required": ["order_id"],
    },
    "annotations": {"readOnlyHint": True},
}


def events(calls: list[Call]) -> Iterator[Json]:
    def exchange(number: int, request: str, result: Json) -> Iterator[Json]:
        yield {"event": "send", "seq": number + 2, "text": request}
        yield {"event": "receive", "text": compact({"jsonrpc": "2.0", "id": number, "result": result})}

    server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "orders", "version": "1.0.0"}}
    yield {"event": "open", "transport": "stdio", "target": "orders"}
    yield from exchange(0, compact(INITIALIZE), server | {"protocolVersion": REVISION})
    yield {"event": "ready", "revision": REVISION}
    yield {"event": "send", "seq": 3, "text": compact(INITIALIZED)}
    yield from exchange(2, compact({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}), {"tools": [TOOL]})
    for number, call in enumerate(calls, 3):
        yield from exchange(number, call.request(number), text_result(call.answer))


def write(folder: Path, count: int) -> tuple[Path, list[Call]]:
    """Gives the file, and its calls in another order than the recorded one. All answers have one length."""
    rng = random.Random(count)
    calls = [
        Call(
            TOOL["name"],
            {"order_id": f"A-{number}", "region": rng.choice(["eu", "us", "ap"])},
            f"Order A-{number} has shipped in parcel {rng.randrange(10**9, 10**10)}.",
        )
        for number in rng.sample(range(10**6, 10**7), count)
    ]
    path = folder / f"recording-{count}.jsonl"
    with path.open("w") as file:
        print(compact({"mcprove_transcript": 1, "written_by": "0.1.0"}), file=file)
        for index, event in enumerate(events(calls)):
            print(compact({"us": 500 * index, "conn": 1} | event), file=file)
    rng.shuffle(calls)
    return path, calls
