tests:
  - name: the last copy can be sold only once
    steps:
      - tool: sell_book
        args: {book_id: 1}
        expect:
          json: {copies: 0}
      - tool: sell_book
        args: {book_id: 1}
        expect: {is_error: true}

  - name: each test starts from the seed
    steps:
      - tool: get_book
        args: {book_id: 1}
        expect:
          json: {title: Middlemarch, copies: 1}

  - name: a new book outlasts a restart
    steps:
      - tool: add_book
        args: {title: Emma, copies: 2}
        capture: {id: $.id}
      - restart: true
      - tool: get_book
        args: {book_id: "{{id}}"}
        expect:
          json: {title: Emma, copies: 2}
