"""Contracts of any size, in which no two tools share a name, a description or a schema."""

import itertools
import json
import random
from pathlib import Path

from benchmarks.inputs.calls import REVISION, Json

READING = ["get", "list", "search", "count", "export", "compare"]
WRITING = ["create", "update", "archive", "delete"]
AREAS = """billing catalog support shipping payroll marketing warehouse legal travel training research retail fleet
clinic library hotel insurance lending energy farming media events recruiting housing transit""".split()
THINGS = """invoice customer order ticket shipment product contract report account payment refund supplier budget
campaign employee schedule booking review asset incident policy claim project task milestone document comment
subscription discount location vehicle device survey course meeting expense quote license alert audit""".split()
PURPOSES = [
    "Results are ordered by the time of their last change, newest first.",
    "Amounts are in the smallest unit of the currency, and times are in UTC.",
    "Drafts are left out unless a status filter names them.",
    "The answer holds a cursor when there are more results than fit in one page.",
    "Fails with a clear message when the record belongs to another workspace.",
    "Changes made in the last minute may not show yet.",
]
ADDRESS: Json = {
    "type": "object",
    "properties": {
        "street": {"type": "string", "description": "The street and number.", "maxLength": 120},
        "postcode": {"type": "string", "description": "The postal code.", "maxLength": 12},
    },
    "required": ["street"],
}


def write_contract(path: Path, tools: list[Json]) -> Path:
    contract = {
        "mcpdesc": "0.8.0",
        "info": {"name": path.stem, "version": "1.0.0"},
        "protocolVersions": [REVISION],
        "transports": [{"type": "stdio", "command": "server"}],
        "capabilities": [{"tools": {}}],
        "tools": tools,
    }
    path.write_text(json.dumps(contract, indent=2))
    return path


def fields(rng: random.Random, subject: str, count: int) -> Json:
    choices: list[tuple[str, str, Json]] = [
        ("title", "The title", {"type": "string", "minLength": 1, "maxLength": rng.randint(40, 400)}),
        ("reference", "The reference", {"type": "string", "pattern": f"^[A-Z]{{2}}-[0-9]{{{rng.randint(3, 12)}}}$"}),
        ("status", "The state", {"type": "string", "enum": rng.sample(["draft", "open", "held", "done", "void"], 3)}),
        ("quantity", "The size", {"type": "integer", "minimum": 1, "maximum": rng.randint(10, 1000)}),
        ("amount", "The value", {"type": "number", "minimum": 0, "maximum": rng.randint(1000, 10**6)}),
        ("due_at", "The deadline", {"type": "string", "format": "date-time"}),
        ("owner_email", "The contact", {"type": "string", "format": "email"}),
        ("urgent", "The urgency", {"type": "boolean", "default": False}),
        ("labels", "The labels", {"type": "array", "items": {"type": "string"}, "maxItems": rng.randint(5, 50)}),
        ("address", "The address", ADDRESS),
        ("note", "A remark on the history", {"anyOf": [{"type": "string", "maxLength": 2000}, {"type": "null"}]}),
    ]
    return {
        name: schema | {"description": f"{on} of the {subject}."} for name, on, schema in rng.sample(choices, count)
    }


def tool(rng: random.Random, verb: str, area: str, thing: str) -> Json:
    subject, key = f"{area} {thing}", f"{thing}_id"
    identifier = {key: {"type": "string", "description": f"Which {subject} to {verb}.", "maxLength": 64}}
    made: Json = {
        "name": f"{verb}_{area}_{thing}",
        "title": f"{verb.title()} {subject}",
        "description": " ".join([f"{verb.title()} {subject} records.", *rng.sample(PURPOSES, rng.randint(1, 3))]),
        "inputSchema": {
            "type": "object",
            "properties": identifier | fields(rng, subject, rng.randint(1, 6)),
            "required": [key],
            "additionalProperties": False,
        },
        "annotations": {"readOnlyHint": verb in READING, "destructiveHint": verb == "delete"},
    }
    if rng.random() < 0.5:
        properties = identifier | fields(rng, subject, rng.randint(2, 5))
        made["outputSchema"] = {"type": "object", "properties": properties, "required": [key]}
    return made


def write(folder: Path, count: int) -> tuple[Path, str]:
    """Gives the file, and the name of its last tool, which alone has a flaw: a parameter with no description."""
    rng = random.Random(count)
    names = rng.sample(list(itertools.product(READING + WRITING, AREAS, THINGS)), count)
    tools = [tool(rng, *name) for name in names]
    schema = tools[-1]["inputSchema"]
    schema["properties"]["region"] = {"type": "string", "maxLength": 20}
    schema["required"].append("region")
    return write_contract(folder / f"contract-{count}.json", tools), tools[-1]["name"]
