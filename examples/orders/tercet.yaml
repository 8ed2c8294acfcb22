name: orders
description: Places, finds and refunds a shop's orders.

listen: ${LISTEN:-127.0.0.1:8080}
publicUrl: ${PUBLIC_URL:-http://127.0.0.1:8080}
store: ${STORE:-.tercet/state.db}
secrets: ['${TERCET_SECRET}']

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:9464}
  staff: [key:ops]

auth:
  apiKeys:
    - { id: support-bot, key: '${ACME_SUPPORT_KEY}', groups: [support], tenant: acme }
    - { id: finance, key: '${ACME_FINANCE_KEY}', groups: [finance], tenant: acme }
    - { id: support-bot, key: '${GLOBEX_SUPPORT_KEY}', groups: [support], tenant: globex }
    - { id: finance, key: '${GLOBEX_FINANCE_KEY}', groups: [finance], tenant: globex }
    - { id: ops, key: '${OPS_KEY}' }

expose:
  - { tools: [place_order, get_order, list_orders, refund_order], to: [group:support, group:finance] }
  - { tools: [pay_order], to: [group:support] }
  - { tools: [export_orders], to: [group:support, group:finance] }
  # Only the finance staff of the caller's own tenant can approve.
  - { tools: [refund_order], to: [group:support], when: input.cents > 50000, approvers: [group:finance] }
