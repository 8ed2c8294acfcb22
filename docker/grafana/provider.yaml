apiVersion: 1
providers:
  - name: Tercet
    type: file
    options: { path: /etc/grafana/dashboards }
