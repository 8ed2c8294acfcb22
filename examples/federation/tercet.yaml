name: returns-desk
listen: 127.0.0.1:8080
modules: [./src/returns.ts]

upstreams:
  # A REST API. Each GET is a read tool.
  orders:
    openapi: ./orders.yaml
    baseUrl: '${ORDERS_URL:-http://127.0.0.1:8090}'
  # A stock MCP server. Its tools count as writes until this file says otherwise.
  files:
    command: node
    args: [../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, ./policies]
    tools:
      read_text_file: { effect: read }

# Callers get our tool and one mounted tool. The files are reached only through ours.
expose:
  - tools: [advise_on_return, orders_listOrders]
    to: [group:developers, local]
    advertise: true
