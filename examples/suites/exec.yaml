# yaml-language-server: $schema=../../schemas/suite.json
# The command runs in this file's folder, reads the result as JSON on stdin, and passes by exiting with 0.
name: notes are listed oldest first
steps:
  - tool: list_notes
    expect:
      exec: [python, oldest_first.py]
