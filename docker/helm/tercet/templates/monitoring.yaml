{{- with .Values.monitoring }}
{{- $labels := merge (include "tercet.labels" $ | fromYaml) .labels }}
{{- if .podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "tercet.name" $ | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "tercet.labels" $ | nindent 6 }}
  podMetricsEndpoints:
    - { port: admin, path: /metrics }
{{- end }}
{{- with .rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tercet.name" $ | quote }}
  labels: {{ toJson $labels }}
spec: {{- nindent 2 . }}
{{- end }}
{{- end }}
