{{- if .Values.serviceAccount.create }}
{{- $annotations := deepCopy .Values.serviceAccount.annotations }}
{{- with .Values.serviceAccount.googleServiceAccount }}
{{- $_ := set $annotations "iam.gke.io/gcp-service-account" . }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "gke-drift.metadata" (dict "root" . "name" (include "gke-drift.serviceAccount" .) "annotations" $annotations) }}
{{- end }}
