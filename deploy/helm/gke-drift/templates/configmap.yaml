apiVersion: v1
kind: ConfigMap
{{ include "gke-drift.metadata" (dict "root" .) }}
data:
  gke-drift.yaml: {{ include "gke-drift.config" . | toJson }}
  gitconfig: {{ include "gke-drift.gitconfig" . | toJson }}
