global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One job for each deployment: the alerts and the dashboard group by it.
  - job_name: tercet
    # A service's name resolves to each of its replicas.
    dns_sd_configs:
      - { names: [mcp, a2a, anp, worker], type: A, port: 9464, refresh_interval: 15s }
