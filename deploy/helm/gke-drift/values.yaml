image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion unless given. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the text of gke-drift.yaml, most easily given with `--set-file config=gke-drift.yaml`.
# It is text and not a map because Helm would turn version 1.40 into 1.4.
# A change reaches running pods without a restart. Arguments set `listen`, `data_dir` and `token_file`.
config: ""

# The number of pods. Each reads every state and reports on its own share of the projects.
shards: 1

serviceAccount:
  create: true
  # The release's name unless given.
  name: ""
  # The Google service account to act as through Workload Identity: the Terraform module's `email` output.
  googleServiceAccount: ""
  annotations: {}

# Everything but /metrics, /healthz and /readyz needs a token.
auth:
  # A Secret with the key `token`. Without one the chart makes a token and keeps it across upgrades.
  # Name one under Argo CD or `helm template`, which cannot see the old token and would make another each time.
  existingSecret: ""
  # Ask for no token, because a proxy authenticates every request. Let only it and Prometheus through networkPolicy.
  byProxy: false

# History. Without a volume it lasts as long as the pod.
persistence:
  enabled: true
  size: 2Gi
  storageClass: ""

# Keeps a checkout of the Terraform code at /git/code, for `code:` in the configuration.
gitSync:
  enabled: false
  image: registry.k8s.io/git-sync/git-sync:v4.4.2
  repo: ""
  ref: HEAD
  period: 60s
  # A Secret with the keys `username` and `password` for HTTPS, or `ssh` and `known_hosts` for SSH.
  secret: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}

monitoring:
  # ServiceMonitor and PrometheusRule, for the Prometheus Operator.
  prometheusOperator: false
  # PodMonitoring and Rules, for Google's Managed Service for Prometheus.
  googleManaged: false
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  dashboard: false
  interval: 30s
  # Added to these objects, for an operator that selects by label: {release: kube-prometheus-stack}.
  labels: {}

networkPolicy:
  enabled: true
  # Namespaces that may connect besides the release's own. Add that of your Prometheus or ingress controller.
  fromNamespaces: [monitoring, gmp-system, gke-gmp-system]
  # Further peers that may connect, such as the ranges of Google's load balancers.
  from: []
  # Further egress rules, for a proxy or a state backend on another port. DNS, HTTPS and the metadata server are open.
  egress: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

# Variables and files for the daemon, such as another backend's credentials or HTTPS_PROXY.
env: []
envFrom: []
volumes: []
volumeMounts: []

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
