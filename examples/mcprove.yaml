# yaml-language-server: $schema=../schemas/config.json
version: 1

# `default` is used when neither the command line nor a test names a server.
# Its paths are relative to the folder that mcprove is run from.
targets:
  default: python examples/notes_server.py

timeout: 10s

# Generated calls go only to read-only tools, and to these. The notes are in memory, so nothing is at stake.
allow: [create_note]

# Arguments that are known to work, for `check`, `fuzz` and `init` to start from.
arguments:
  get_note: {note_id: 1}

thresholds:
  tool_call: 1s

severities:
  parameter-description: error

ignore:
  - rule: write-safeguards
    reason: The server runs on stdio for one user.
