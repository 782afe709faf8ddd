"""Exits with 0 if the result of list_notes on stdin is in order of creation."""

import json
import sys
from datetime import datetime

times = [datetime.fromisoformat(note["created"]) for note in json.load(sys.stdin)["structuredContent"]["notes"]]
if times != sorted(times):
    sys.exit(f"the notes are out of order: {times}")
