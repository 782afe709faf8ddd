# yaml-language-server: $schema=../../schemas/suite.json
# The whole answer is compared with a file under __snapshots__, apart from what the masks hide.
name: the shopping note
steps:
  - tool: get_note
    args: {note_id: 1}
    expect:
      snapshot:
        mask: [timestamp, $.revision]
