apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tercet.name" . | quote }}
  labels: {{- include "tercet.labels" . | nindent 4 }}
data:
  tercet.yaml: | {{- include "tercet.config" . | nindent 4 }}
