variable "project_id" {
  description = "The project that holds the service account."
  type        = string
}

variable "name" {
  description = "The service account's ID, and the start of each role's."
  type        = string
  default     = "gke-drift"
}

variable "projects" {
  description = "The projects to watch, Shared VPC host projects included."
  type        = set(string)
  default     = []
}

variable "parents" {
  description = "folders/NUMBER or organizations/NUMBER: watch every project below, and read the firewall policies there. Needs organization_id."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for parent in var.parents : can(regex("^(folders|organizations)/[0-9]+$", parent))])
    error_message = "Write each parent as folders/NUMBER or organizations/NUMBER."
  }
}

variable "organization_id" {
  description = "Define the role once in this organisation, instead of once in each project."
  type        = string
  default     = null
}

variable "state_buckets" {
  description = "The names of the buckets that hold the states."
  type        = set(string)
  default     = []
}

variable "audit_log" {
  description = "Allow reading logs, to say who made each change. This opens all but the Data Access logs of each project."
  type        = bool
  default     = true
}

variable "workload_identity" {
  description = "The Kubernetes service account that may act as this one, and the project of its cluster. Null outside GKE."
  type = object({
    project_id      = string
    namespace       = optional(string, "gke-drift")
    service_account = optional(string, "gke-drift")
  })
  default = null
}
