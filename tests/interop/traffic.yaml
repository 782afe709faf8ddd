# For test_shapes.py: draws as many kinds of message as it can from server-everything.
server:
  command: mcp-server-everything
  client_capabilities:
    roots: [.]
    sampling: {text: hello}
setup:
  - {tool: get-annotated-message, args: {messageType: error, includeImage: true}}
  - {tool: get-resource-links, args: {count: 2}}
  - {tool: get-resource-reference, args: {resourceType: Text}}
  - {tool: get-resource-reference, args: {resourceType: Blob}}
  - {tool: get-structured-content, args: {location: Chicago}}
  - {tool: get-roots-list}
  - {tool: trigger-sampling-request, args: {prompt: hello}}
  - {tool: trigger-long-running-operation, args: {duration: 0.1, steps: 1}}
assert_resources: {subscribe: "demo://resource/dynamic/blob/1", read: "demo://resource/dynamic/blob/1"}
assert_prompts: {get: {name: resource-prompt, arguments: {resourceType: Text, resourceId: "1"}}}
assert_completion: {ref: {type: ref/prompt, name: completable-prompt}, argument: {name: department, value: E}}
assert_notifications: {tool: toggle-subscriber-updates}
assert: {tool: toggle-subscriber-updates}
