{{- $name := include "gke-drift.name" . }}
# Every pod, for Prometheus, which should see one that is not ready too.
apiVersion: v1
kind: Service
{{ include "gke-drift.metadata" (dict "root" . "name" (printf "%s-headless" $name) "labels" (dict "app.kubernetes.io/component" "metrics")) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "gke-drift.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9843, targetPort: http}
{{- range $shard := until (int .Values.shards) }}
---
# For people. A shard's pages show only its own findings, so each has its own Service.
apiVersion: v1
kind: Service
{{ include "gke-drift.metadata" (dict "root" $ "name" (ternary $name (printf "%s-%d" $name $shard) (eq (int $.Values.shards) 1))) }}
spec:
  selector:
    {{- include "gke-drift.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ $shard }}
  ports:
    - {name: http, port: 9843, targetPort: http}
{{- end }}
