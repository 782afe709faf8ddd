openapi: 3.0.3
info: {title: Desk, version: "1"}
servers: [{url: "https://api.desk.test/desk/v1"}]
paths:
  /tickets:
    get:
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: page, in: query, schema: {type: integer, minimum: 1}}
        - {name: per_page, in: query, schema: {type: integer, maximum: 50, default: 10}}
      responses:
        200:
          description: A page of tickets.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Ticket"}}
                  next_page: {type: integer, nullable: true}
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [subject]
              properties:
                subject: {type: string}
                priority: {type: string, enum: [low, normal, urgent]}
      responses:
        201: {$ref: "#/components/responses/Ticket"}
  /tickets/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      responses:
        200: {$ref: "#/components/responses/Ticket"}
    delete:
      responses:
        204: {description: It is gone.}
components:
  securitySchemes:
    oauth:
      type: oauth2
      flows: {clientCredentials: {tokenUrl: "https://id.desk.test/grant", scopes: {}}}
  responses:
    Ticket:
      description: A ticket.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Ticket"}
  schemas:
    Status: {type: string, enum: [open, closed]}
    Ticket:
      type: object
      required: [id, subject, status, watchers]
      properties:
        id: {type: string, example: T-1}
        subject: {type: string, example: Printer on fire}
        status: {$ref: "#/components/schemas/Status"}
        priority: {type: string, example: normal}
        watchers: {type: array, items: {type: string}}
        assignee: {type: object, nullable: true, properties: {name: {type: string, example: Moss}}}
