name: file-assistant
modules: [../../examples/file-assistant/src/files.module.ts]
store: ${DEMO_STORE}
auth:
  apiKeys:
    - { id: alice, key: '${ALICE_KEY}', groups: [staff] }
    - { id: bob, key: '${BOB_KEY}', groups: [staff] }
expose:
  - { tools: [find_duplicates], to: [group:staff] }
