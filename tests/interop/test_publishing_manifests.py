"""`bundle-manifest` agrees with the official MCPB schemas on seeded mutants of one manifest."""

import copy
import json
import random

import jsonschema
import pytest

from harness import DATA, needs_data
from publishing_harness import bundle, check_each, rules

URL = "https://example.com/notes"
CONFIG = {"command": "node", "args": ["${__dirname}/main.js"], "env": {"MODE": "quiet"}}
OPTION = {"type": "number", "title": "Size", "description": "A size.", "default": 2, "min": 1, "max": 9}
SINCE = {
    "0.1": {
        **dict.fromkeys(["display_name", "long_description", "license"], "MIT"),
        **dict.fromkeys(["homepage", "documentation", "support"], URL),
        "author": {"name": "Notes", "email": "notes@example.com", "url": URL},
        "repository": {"type": "git", "url": URL},
        "server": {
            "type": "node",
            "entry_point": "main.js",
            "mcp_config": CONFIG | {"platform_overrides": {"win32": CONFIG}},
        },
        "tools": [{"name": "find", "description": "Finds a note."}],
        "tools_generated": False,
        "prompts": [{"name": "tidy", "text": "Tidy up.", "description": "Tidies.", "arguments": ["topic"]}],
        "keywords": ["notes"],
        "screenshots": ["a.png"],
        "compatibility": {"claude_desktop": ">=1.0.0", "platforms": ["linux"], "runtimes": {"node": ">=20"}},
        "user_config": {"size": OPTION | {"required": False, "multiple": False, "sensitive": False}},
    },
    "0.2": {"privacy_policies": [URL]},
    "0.3": {
        "icons": [{"src": "a.png", "size": "16x16", "theme": "dark"}],
        "localization": {"resources": "text/${locale}.json", "default_locale": "en-US"},
        "_meta": {"com.example": {"a": 1}},
    },
    "0.4": {},
}
VALUES = [None, True, 7, 1.5, "", "text", [], ["text"], [7], {}, {"extra": "text"}]
FORMATS = jsonschema.FormatChecker(["email"])
FORMATS.checks("uri")(lambda value: not isinstance(value, str) or "://" in value)


def paths(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
        yield (*path, key)
        yield from paths(value[key], (*path, key))


def mutants(manifest, seed):
    # The version picks the schema, so it stays.
    places = [path for path in paths(manifest) if path != ("manifest_version",)]
    changes = [(path, value) for path in places for value in [*VALUES, "remove", "remove"]]
    for path, value in random.Random(seed).sample(changes, 75):
        parent = mutant = json.loads(json.dumps(manifest))
        for key in path[:-1]:
            parent = parent[key]
        if value == "remove":
            del parent[path[-1]]
        else:
            parent[path[-1]] = copy.deepcopy(value)
        yield f"{'.'.join(map(str, path))} = {value!r}", mutant


@needs_data
@pytest.mark.parametrize("version", SINCE)
def test_verdicts_are_those_of_the_schema(version, tmp_path):
    schema = json.loads((DATA / f"artifacts/schemas/mcpb-manifest-v{version}.schema.json").read_text())
    validator = jsonschema.Draft7Validator(schema, format_checker=FORMATS)
    keys = {key: value for since, more in SINCE.items() if since <= version for key, value in more.items()}
    manifest = bundle(manifest_version=version, **keys)["manifest.json"]
    validator.validate(manifest)
    cases = [("unchanged", manifest), *mutants(manifest, version)]

    found = check_each(tmp_path, {str(n): {"manifest.json": mutant} for n, (_, mutant) in enumerate(cases)})

    wrong = []
    for n, (change, mutant) in enumerate(cases):
        faults = {error.validator for error in validator.iter_errors(mutant)}
        is_error = "bundle-manifest" in rules(found[str(n)], "error")
        is_reported = "bundle-manifest" in rules(found[str(n)], "error", "warning")
        # An unknown key is only a warning, and the prose makes both keys of `localization` optional.
        excused = {"additionalProperties", *(["required"] if change.startswith("localization") else [])}
        if is_error != bool(faults - excused) or ("additionalProperties" in faults and not is_reported):
            wrong.append(f"{change}: the schema finds {faults or 'nothing'}")
    assert wrong == []
