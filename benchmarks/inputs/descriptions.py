"""OpenAPI descriptions of any size, shaped like published ones: mostly schemas, examples and prose."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MEMBERS = [f"member_{n}" for n in range(12)]


def record(name: str) -> Json:
    properties = {it: {"type": "string", "nullable": True, "description": f"The {it} of a {name}."} for it in MEMBERS}
    return {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, **properties}}


def operations(name: str) -> Json:
    content = {"schema": {"$ref": f"#/components/schemas/{name}"}, "example": {"id": 1} | dict.fromkeys(MEMBERS, name)}
    body = {"description": f"One {name}.", "content": {"application/json": content}}
    return {
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
        "get": {"description": f"Gives a {name}. " * 20, "responses": {"200": body}},
        "put": {"description": f"Replaces a {name}. " * 20, "requestBody": body, "responses": {"200": body}},
    }


def write(folder: Path, paths: int) -> Path:
    """Its last path is `/kindN/{id}`, where N is one less than `paths`."""
    names = [f"kind{n}" for n in range(paths)]
    description = {
        "openapi": "3.0.3",
        "info": {"title": "Generated", "version": "1"},
        "paths": {f"/{name}/{{id}}": operations(name) for name in names},
        "components": {"schemas": {name: record(name) for name in names}},
    }
    path = folder / f"openapi-{paths}.json"
    path.write_text(json.dumps(description, indent=2))
    return path
