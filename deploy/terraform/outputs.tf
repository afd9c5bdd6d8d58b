output "email" {
  description = "The service account, for the chart's serviceAccount.googleServiceAccount."
  value       = google_service_account.this.email
}

output "name" {
  description = "The service account's full name, for letting a CI pipeline act as it."
  value       = google_service_account.this.name
}
