{{- $name := include "tercet.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  labels: {{- include "tercet.labels" . | nindent 4 }}
spec:
  selector: {{- include "tercet.labels" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    - { name: http, port: 80, targetPort: http }
{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not (regexMatch "^https?://[^$]+$" ($.Values.config.publicUrl | default "")) }}
{{- fail "The ingress takes its host and path from config.publicUrl. Write that URL out." }}
{{- end }}
{{- $url := urlParse $.Values.config.publicUrl }}
{{- $prefix := trimSuffix "/" $url.path }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote $name }}
  labels: {{- include "tercet.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - { hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ $prefix | default "/" | quote }}
            pathType: Prefix
            backend: { service: { name: {{ quote $name }}, port: { name: http } } }
          {{- if $prefix }}
          # Where OAuth clients look. Some controllers refuse a dot in a path of the type Prefix.
          - path: {{ print "/.well-known/oauth-protected-resource" $prefix | quote }}
            pathType: ImplementationSpecific
            backend: { service: { name: {{ quote $name }}, port: { name: http } } }
          {{- end }}
{{- end }}
{{- end }}
