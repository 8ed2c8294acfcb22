name: slash-commands
modules: [./src/greet.ts]
shells: [./src/slash.shell.ts]
slash:
  prefix: /
expose:
  - tools: [greet]
    to: [group:developers]
    via: [slash, mcp]
