name: support
description: Answers questions about orders and returns.
listen: 127.0.0.1:8080
publicUrl: http://localhost:8080
admin: { listen: 127.0.0.1:9464, operators: [key:support-lead] }
log: { format: pretty }
modules: [./src/returns.ts]
# A real model often needs more than the 5 s after which a call becomes a task.
tasks: { wait: 25s }

upstreams:
  orders:
    openapi: ./orders.yaml
    baseUrl: http://127.0.0.1:8090
  files:
    command: node
    args: [../../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, ./policies]
    isolation: shared
    tools:
      read_text_file: { effect: read }

auth:
  # These keys are public. Make real ones with "tercet keys new".
  apiKeys:
    - { id: helpdesk, key: demo-helpdesk, groups: [support] }
    - { id: support-lead, key: demo-support-lead }
  did:
    hosts: ['localhost:8081']
    groups: { billing: ['did:wba:localhost%3A8081'] }

expose:
  - { tools: [advise_on_return, orders_listOrders], to: [group:support] }
  - { tools: [assistant], to: [group:support] }

assistant:
  model:
    url: ${MODEL_URL:-http://127.0.0.1:8091/v1}
    name: ${MODEL_NAME:-scripted}
    apiKey: ${MODEL_KEY:-none}
  instructions: Refund only what can be returned. Refunds are another team's work, so use the directory.

directory:
  via: [anp, a2a, mcp, rest]
  registrants: [group:billing]
  readers: [group:support]
  invoke:
    - { actions: [refund], registeredBy: [group:billing], to: [group:support] }
  forwardCaller: [http://localhost:8081]

# The other team is on this machine. A public host needs no entry.
egress: { allow: ['localhost:8081'] }
