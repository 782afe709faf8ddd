name: adds a note
steps:
  - agent: Note down "tea {{unique}}"
    expect: {calls: [add_note]}
  - tool: list_notes
    expect: {contains: ["tea {{unique}}"]}
