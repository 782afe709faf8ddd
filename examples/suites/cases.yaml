# yaml-language-server: $schema=../../schemas/suite.json
# Each row is a test of its own.
name: searching for {{query}} finds {{count}}
cases:
  - {query: milk, count: 1}
  - {query: EGGS, count: 2}
  - {query: caviar, count: 0}
steps:
  - tool: list_notes
    args: {query: "{{query}}"}
    expect:
      json:
        count: "{{count}}"
        notes: {$length: "{{count}}"}
