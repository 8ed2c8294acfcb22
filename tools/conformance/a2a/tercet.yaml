name: tck-scenarios
listen: 127.0.0.1:9999
modules: [./scenarios.ts]
expose:
  - { tools: [scenario], to: [anyone], advertise: true }
a2a:
  deduplicate: false # The TCK reuses its message ids.
egress:
  allow: [127.0.0.1/32] # Its webhook receiver.
