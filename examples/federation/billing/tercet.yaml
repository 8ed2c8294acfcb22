name: billing
description: Takes payments and gives refunds.
listen: 127.0.0.1:8081
publicUrl: http://localhost:8081
admin: { listen: 127.0.0.1:9465, operators: [group:finance] }
log: { format: pretty }
modules: [./src/refunds.ts]

auth:
  # This key is public. Make a real one with "tercet keys new".
  apiKeys:
    - { id: finance, key: demo-finance, groups: [finance] }
  did:
    hosts: ['localhost:8080']
  gateways:
    - { url: http://localhost:8080 }

expose:
  - tools: [refund]
    to: ['did:wba:localhost%3A8080']
    approvers: [group:finance]
    advertise: true

directory:
  announce: [http://localhost:8080]
  announceAs: billing

# The other team is on this machine. A public host needs no entry.
egress: { allow: ['localhost:8080'] }
