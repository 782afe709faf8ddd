mcprove_map: 1
kinds:
- name: customer
  uses:
  - role: make
    call:
      operation: create_customer
      arguments:
        /email:
          text: <MARKER>@mcprove.invalid
        /name:
          text: <MARKER>
    known_from: experiment
    fields:
    - name: name
      parameter: /name
      fill:
        text: <MARKER>
      known_from: experiment
    - name: email
      parameter: /email
      fill:
        text: <MARKER>@mcprove.invalid
      known_from: experiment
  - role: list
    call:
      operation: list_customers
    known_from: experiment
    habits:
    - lists_all
  - role: read
    call:
      operation: get_customer
      arguments:
        /id:
          link:
            from: create_customer
            take: /id
    known_from: experiment
  - role: change
    call:
      operation: update_customer
      arguments:
        /id:
          link:
            from: create_customer
            take: /id
        /name:
          text: <MARKER>
    known_from: experiment
    fields:
    - name: name
      parameter: /name
      fill:
        text: <MARKER>
      known_from: experiment
    habits:
    - overwrites
