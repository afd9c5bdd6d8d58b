apiVersion: v1
kind: ConfigMap
{{ include "gke-drift.metadata" (dict "root" .) }}
data:
  gke-drift.yaml: {{ required "config is required: give it with --set-file config=gke-drift.yaml" .Values.config | toJson }}
