# yaml-language-server: $schema=../../schemas/suite.json
# List, then create. Captured values keep their JSON type, and the teardown runs even after a failure.
name: a new note joins the list
tags: [writes]
steps:
  - name: list
    tool: list_notes
    capture: {before: $.count, first_title: "$.notes[0].title"}

  - name: create
    tool: create_note
    args: {title: "More {{first_title}}", text: Butter}
    expect:
      json: {title: More Shopping, text: Butter}
    capture: {id: $.id}

  - name: list again
    tool: list_notes
    expect:
      json:
        count: {$gt: "{{before}}"}
        notes: {$any: {id: "{{id}}", text: Butter}}

teardown:
  - tool: delete_note
    args: {note_id: "{{id}}"}
