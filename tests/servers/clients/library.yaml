mcpdesc: 0.7.0
info: {name: library, version: 1.0.0}
transports:
  - {type: stdio, command: library}
tools:
  - name: sign_up
    description: Ask the user for a name, and issue a library card.
    inputSchema: {type: object}
  - name: reindex
    description: Rebuild the catalogue's index.
    inputSchema: {type: object}
  # Last, because the TypeScript v1 client only validates against the schemas on the last page that it listed.
  - name: get_book
    description: Look up a book.
    inputSchema:
      type: object
      properties:
        title: {type: string}
      required: [title]
    outputSchema:
      type: object
      properties:
        id: {type: string, format: uuid}
        title: {type: string}
        added: {type: string, format: date-time}
        pages: {type: integer, minimum: 1}
        status: {enum: [available, lent]}
        authors:
          type: array
          minItems: 1
          items:
            type: object
            properties:
              name: {type: string}
              email: {type: string, format: email}
            required: [name, email]
      required: [id, title, added, pages, status, authors]
      additionalProperties: false
prompts:
  - name: recommend
    description: Recommend a book.
  - name: review
    description: Review a book.
    arguments:
      - {name: title, required: true}
resources:
  - {name: hours, uri: 'library://hours', mimeType: text/plain}
  - {name: logo, uri: 'library://logo', mimeType: image/png}
resourceTemplates:
  - {name: book, uriTemplate: 'library://books/{id}', mimeType: application/json}
  - {name: shelf, uriTemplate: 'library://shelves/{id}', mimeType: text/plain}
