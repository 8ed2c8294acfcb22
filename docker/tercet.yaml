# What the compose stack serves: the file assistant, on the manual. compose.yaml mounts both.
name: file-assistant
listen: 0.0.0.0:8080
publicUrl: ${PUBLIC_URL}
modules: [./src/files.module.ts, ./src/clock.ts]
store: ${STORE}
secrets: ['${TERCET_SECRET}']

# Its name inside the stack, for "tercet doctor".
http: { hosts: [nginx] }

admin:
  listen: 0.0.0.0:9464

auth:
  apiKeys:
    - { id: demo, key: '${TERCET_KEY}', groups: [readers] }

expose:
  - tools: [list_directory, preview_file, search_text, find_duplicates, current_time]
    to: [group:readers]
    advertise: true
    rateLimit: 100/s

tasks:
  drain: 25s
