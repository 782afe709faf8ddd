# For test_blocks.py, against server-everything. `test` must pass. With `wrong` merged into it, it must fail, and
# on the expectation named by `blames`.

resources list:
  test: {assert_resources: {list: {}, expect: {contains: [architecture.md], not_empty: true}}}
  wrong: {assert_resources: {expect: {contains: [absent.md]}}}
  blames: contains
resources read text:
  test: {assert_resources: {read: "demo://resource/dynamic/text/7", expect: {matches_regex: ["^Resource 7:"]}}}
  wrong: {assert_resources: {read: "demo://resource/dynamic/text/8"}}
  blames: matches_regex
resources read blob:
  test: {assert_resources: {read: "demo://resource/dynamic/blob/1", expect: {contains: ["<blob mimeType="]}}}
  wrong: {assert_resources: {read: "demo://resource/dynamic/text/1"}}
  blames: contains
resources subscribe:
  # The server sends its first update five seconds after the toggle, as nothing is subscribed to before then.
  test:
    setup: [{tool: toggle-subscriber-updates}]
    assert_resources:
      subscribe: "demo://resource/dynamic/text/1"
      read: "demo://resource/dynamic/text/1"
      unsubscribe: "demo://resource/dynamic/text/1"
      expect_notification: true
  wrong: {setup: [], timeout: 10s}
  blames: expect_notification
prompts list:
  test: {assert_prompts: {list: {}, expect: {json_path: {"$.prompts[0].name": simple-prompt}}}}
  wrong: {assert_prompts: {expect: {json_path: {"$.prompts[0].name": other}}}}
  blames: $.prompts[0].name
prompts get:
  test: {assert_prompts: {get: {name: args-prompt, arguments: {city: Oslo}}, expect: {contains: [Oslo]}}}
  wrong: {assert_prompts: {get: {arguments: {city: Bergen}}}}
  blames: contains
completion of a prompt argument:
  test:
    assert_completion:
      ref: {type: ref/prompt, name: completable-prompt}
      argument: {name: department, value: Eng}
      expect: {json_path: {"$.completion.values[0]": Engineering}}
  wrong: {assert_completion: {argument: {value: Sal}}}
  blames: $.completion.values[0]
completion of a template variable:
  test:
    assert_completion:
      ref: {type: ref/resource, name: "demo://resource/dynamic/text/{resourceId}"}
      argument: {name: resourceId, value: "3"}
      expect: {contains: ['"3"']}
  wrong: {assert_completion: {argument: {value: x}}}
  blames: contains
sampling block:
  test:
    assert_sampling:
      tool: trigger-sampling-request
      args: {prompt: hello}
      mock_text: a canned reply
      mock_model: tin-model
      expect: {not_error: true, contains: [a canned reply, tin-model]}
  wrong: {assert_sampling: {mock_text: something else}}
  blames: contains
sampling capability:
  test:
    server: {client_capabilities: {sampling: {text: hi, stop_reason: maxTokens}}}
    assert: {tool: trigger-sampling-request, args: {prompt: hello}, expect: {contains: [maxTokens]}}
  wrong: {server: {client_capabilities: {sampling: {stop_reason: endTurn}}}}
  blames: contains
logging:
  test:
    assert_logging:
      set_level: debug
      tool: toggle-simulated-logging
      expect: {min_messages: 1, contains_data: [message]}
  wrong: {assert_logging: {expect: {contains_data: [never logged]}}, timeout: 10s}
  blames: contains_data
notifications:
  test:
    assert_notifications:
      tool: trigger-long-running-operation
      args: {duration: 0.2, steps: 2}
      expect:
        min_count: 2
        methods: [notifications/progress]
        not_methods: [notifications/cancelled]
        contains_data: ['"total":2']
  wrong: {assert_notifications: {expect: {not_methods: [notifications/progress]}}}
  blames: not_methods
progress:
  test:
    assert:
      tool: trigger-long-running-operation
      args: {duration: 0.3, steps: 3}
      capture_progress: true
      expect: {min_progress: 3}
  wrong: {assert: {args: {steps: 1}}}
  blames: min_progress
roots:
  test:
    server: {client_capabilities: {roots: ["{{fixture}}"]}}
    assert: {tool: get-roots-list, expect: {in_order: ["1. data", "URI: file:///"]}}
  wrong: {server: {client_capabilities: {roots: ["{{fixture}}/other"]}}}
  blames: in_order
elicitation accepted:
  test:
    server: {client_capabilities: {elicitation: {content: {name: Ada}}}}
    assert: {tool: trigger-elicitation-request, expect: {contains: ["Name: Ada"]}}
  wrong: {server: {client_capabilities: {elicitation: {content: {name: Bob}}}}}
  blames: contains
elicitation declined:
  test:
    server: {client_capabilities: {elicitation: {action: decline}}}
    assert: {tool: trigger-elicitation-request, expect: {contains: [declined]}}
  wrong: {server: {client_capabilities: {elicitation: {action: cancel}}}}
  blames: contains
captures:
  test:
    setup: [{tool: get-structured-content, args: {location: Chicago}, capture: {degrees: $.temperature}}]
    assert: {tool: get-sum, args: {a: "{{degrees}}", b: 0}, expect: {contains: ["is {{degrees}}."]}}
  wrong: {assert: {args: {b: 1}}}
  blames: contains
rpc error:
  test: {assert_prompts: {get: {name: absent}, expect: {rpc_error: -32602}}}
  wrong: {assert_prompts: {get: {name: simple-prompt}}}
  blames: rpc_error

# server-everything writes no files, so these use server-filesystem.
file_contains:
  test:
    server: &files {command: mcp-server-filesystem, args: ["{{fixture}}"]}
    assert:
      tool: write_file
      args: {path: "{{fixture}}/note.txt", content: fresh}
      expect: {file_contains: {"{{fixture}}/note.txt": fresh}}
  wrong: {assert: {args: {content: stale}}}
  blames: file_contains
file_not_contains:
  test:
    server: *files
    assert:
      tool: write_file
      args: {path: "{{fixture}}/note.txt", content: fresh}
      expect: {file_not_contains: {"{{fixture}}/note.txt": original}}
  wrong: {assert: {args: {path: "{{fixture}}/other.txt"}}}
  blames: file_not_contains
file_not_exists:
  test:
    server: *files
    assert:
      tool: move_file
      args: {source: "{{fixture}}/note.txt", destination: "{{fixture}}/moved.txt"}
      expect: {file_not_exists: ["{{fixture}}/note.txt"]}
  wrong: {assert: {expect: {file_not_exists: ["{{fixture}}/moved.txt"]}}}
  blames: file_not_exists
file_unchanged:
  test:
    server: *files
    assert:
      tool: write_file
      args: {path: "{{fixture}}/other.txt", content: fresh}
      expect: {file_unchanged: ["{{fixture}}/note.txt"]}
  wrong: {assert: {args: {path: "{{fixture}}/note.txt"}}}
  blames: file_unchanged
