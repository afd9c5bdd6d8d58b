{{- if not (or .Values.auth.byProxy .Values.auth.existingSecret) }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "gke-drift.name" .) }}
apiVersion: v1
kind: Secret
{{ include "gke-drift.metadata" (dict "root" .) }}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $installed | quote }}
{{- end }}
