"""A small contract to mock: one tool answered from an example, and one from its outputSchema."""

from pathlib import Path

from benchmarks.inputs.calls import Call, Json, text_result
from benchmarks.inputs.contracts import write_contract

ARGUMENTS: Json = {"city": "Paris", "country": "FR", "units": "metric", "days": 3}
EXAMPLE = Call("get_weather", ARGUMENTS, "Paris, FR: 21 C and clear, with a light wind from the west for 3 days.")
GENERATED = Call("get_conditions", ARGUMENTS, "structuredContent")
INVALID = [
    Call(EXAMPLE.tool, arguments)
    for arguments in [
        {"country": "FR"},
        ARGUMENTS | {"city": ""},
        ARGUMENTS | {"country": "France"},
        ARGUMENTS | {"units": "kelvin"},
        ARGUMENTS | {"days": 15},
        ARGUMENTS | {"days": "three"},
        ARGUMENTS | {"hourly": True},
    ]
]

INPUT: Json = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "The city's name.", "minLength": 1, "maxLength": 80},
        "country": {"type": "string", "description": "An ISO 3166 code.", "pattern": "^[A-Z]{2}$"},
        "units": {"type": "string", "description": "The system of units.", "enum": ["metric", "imperial"]},
        "days": {"type": "integer", "description": "How far to look ahead.", "minimum": 1, "maximum": 14},
    },
    "required": ["city"],
    "additionalProperties": False,
}
OUTPUT: Json = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "temperature": {"type": "number", "minimum": -60, "maximum": 60},
        "humidity": {"type": "integer", "minimum": 0, "maximum": 100},
        "sky": {"type": "string", "enum": ["clear", "cloudy", "rain", "snow"]},
        "observed_at": {"type": "string", "format": "date-time"},
    },
    "required": ["city", "temperature", "humidity", "sky", "observed_at"],
}
TOOL: Json = {
    "name": EXAMPLE.tool,
    "description": "Get the forecast for a city.",
    "inputSchema": INPUT,
    "annotations": {"readOnlyHint": True},
}


def write(folder: Path) -> Path:
    example = {"examples": {"paris": {"input": ARGUMENTS, "result": text_result(EXAMPLE.answer)}}}
    generated = {"name": GENERATED.tool, "description": "Get the present conditions in a city.", "outputSchema": OUTPUT}
    return write_contract(folder / "weather.json", [TOOL | example, TOOL | generated])
