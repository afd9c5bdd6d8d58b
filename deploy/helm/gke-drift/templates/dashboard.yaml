{{- if .Values.monitoring.dashboard }}
{{- $labels := merge (deepCopy .Values.monitoring.labels) (dict "grafana_dashboard" "1") }}
apiVersion: v1
kind: ConfigMap
{{ include "gke-drift.metadata" (dict "root" . "name" (printf "%s-dashboard" (include "gke-drift.name" .)) "labels" $labels) }}
data:
  gke-drift.json: {{ include "gke-drift.linked" (list . "files/gke-drift.json") | toJson }}
{{- end }}
