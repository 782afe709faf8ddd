version: 1
stubs:
  - tool: sign_up
    elicit:
      message: Your name?
      schema:
        type: object
        properties:
          name: {type: string}
        required: [name]
    text: Welcome, {{elicited.content.name}}
  - tool: reindex
    progress: 3
    delay: 600ms
    text: Done
