{{- if .Values.monitoring.prometheusOperator }}
{{- $metadata := include "gke-drift.metadata" (dict "root" . "labels" .Values.monitoring.labels) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ $metadata }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "gke-drift.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: http, interval: {{ .Values.monitoring.interval | quote }}}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ $metadata }}
spec:
  {{- include "gke-drift.rules" . | nindent 2 }}
{{- end }}
