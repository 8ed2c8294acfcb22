apiVersion: v2
name: tercet
description: Tercet's gateways and workers, serving your tools over MCP, A2A and ANP.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.27.0-0'
