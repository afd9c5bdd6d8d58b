{{- if .Values.monitoring.googleManaged }}
{{- $metadata := include "gke-drift.metadata" (dict "root" . "labels" .Values.monitoring.labels) }}
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
{{ $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "gke-drift.selector" . | nindent 6 }}
  endpoints:
    - {port: http, interval: {{ .Values.monitoring.interval | quote }}}
---
apiVersion: monitoring.googleapis.com/v1
kind: Rules
{{ $metadata }}
spec:
  {{- include "gke-drift.rules" . | nindent 2 }}
{{- end }}
