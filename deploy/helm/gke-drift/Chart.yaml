apiVersion: v2
name: gke-drift
description: Reports where GKE clusters, node pools and firewall rules differ from what Terraform declares
type: application
version: 0.1.0
appVersion: 0.1.0
# For the pod-index label.
kubeVersion: ">=1.29.0-0"
keywords: [gke, terraform, drift, prometheus]
