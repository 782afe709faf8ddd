# yaml-language-server: $schema=../../schemas/suite.json
# Five ways to judge an answer.
tests:
  - name: structure - a note has all its fields
    steps:
      - tool: get_note
        args: {note_id: 1}
        expect:
          required_fields: [id, title, text, created]
          result: {content: [{type: text}]}

  - name: JSON field - the list holds the two first notes
    steps:
      - tool: list_notes
        expect:
          json:
            count: {$gte: 2}
            notes: {$all: {id: {$type: integer}}}
            $.notes[*].title: [Shopping, Pancakes]

  - name: duration - a search is quick
    steps:
      - tool: list_notes
        args: {query: flour}
        expect:
          max_duration: 2s

  - name: content - a missing note is explained
    steps:
      - tool: get_note
        args: {note_id: 99}
        expect:
          is_error: true
          contains: [There is no note 99]
          not_contains: [Traceback]

  - name: schema - a note has the shape that our client reads
    steps:
      - tool: get_note
        args: {note_id: 2}
        expect:
          schema:
            type: object
            required: [id, title]
            properties:
              id: {type: integer, minimum: 1}
              title: {type: string, minLength: 1}
