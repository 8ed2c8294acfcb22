{{- $onFile := include "tercet.onFile" . }}
{{- range $role, $own := pick .Values "gateway" "worker" }}
{{- $scales := $own.autoscaling.maxReplicas }}
{{- if and $scales (or (not (int $own.replicas)) (lt (int $scales) (int $own.replicas))) }}
{{- fail (printf "To scale, %s.replicas must be from 1 to %s.autoscaling.maxReplicas." $role $role) }}
{{- end }}
{{- if int $own.replicas }}
{{- $name := printf "%s-%s" (include "tercet.name" $) $role }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "tercet.labels" $) $role }}
{{- $parts := eq $role "worker" | ternary (list "worker") $own.parts }}
{{- if $onFile }}{{ $parts = append $parts "worker" | uniq }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $scales }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    {{- if $onFile }}
    type: Recreate
    {{- else }}
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
    {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "tercet.config" $ | sha256sum)) $.Values.podAnnotations | toYaml | nindent 8 }}
    {{- $pod := include "tercet.pod" (dict "chart" $ "role" $role "parts" $parts "labels" $labels "onFile" $onFile) | fromYaml }}
    spec: {{- mergeOverwrite $pod (deepCopy $.Values.podSpec) | toYaml | nindent 6 }}
{{- if or $scales (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{- if $scales }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }} }
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ $scales }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }} }
    {{- with $own.autoscaling.metrics }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
