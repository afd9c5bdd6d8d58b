{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "gke-drift.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "gke-drift.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: {{ prepend $policy.fromNamespaces .Release.Namespace | uniq | toJson }}
        {{- with $policy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range include "gke-drift.tcpPorts" . | fromJsonArray }}
        - {port: {{ . }}}
        {{- end }}
    # The GKE metadata server, as Dataplane V2 sees it and as Calico does.
    - to: [{ipBlock: {cidr: 169.254.169.254/32}}]
      ports: [{port: 80}]
    - to: [{ipBlock: {cidr: 169.254.169.252/32}}]
      ports: [{port: 988}]
    {{- with $policy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
