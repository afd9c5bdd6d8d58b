# Copy to .github/workflows/ in the repository that holds your Terraform. It checks every root there;
# for expectations and ignore rules, add `--repo . --config gke-drift.yaml` to the command below.
# It keeps one comment on each pull request up to date, and fails on drift or on a gap.
#
# Repository variables:
#   GKE_DRIFT_GIT_URL, GKE_DRIFT_REV   where gke-drift's source is, and the commit to build
#   WORKLOAD_IDENTITY_PROVIDER         projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME
#   GKE_DRIFT_SERVICE_ACCOUNT          the Terraform module's `email` output
name: gke-drift

on: pull_request

concurrency:
  group: gke-drift-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read
  id-token: write
  pull-requests: write

jobs:
  check:
    # The report maps a network's holes, so it is never posted where the public can read it.
    if: github.event.repository.private && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # The base branch is what has been applied. The pull request's own edits would show as drift.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          persist-credentials: false

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/gke-drift
          key: gke-drift-${{ runner.os }}-${{ runner.arch }}-${{ vars.GKE_DRIFT_REV }}

      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.GKE_DRIFT_GIT_URL }}
          REV: ${{ vars.GKE_DRIFT_REV }}
        run: cargo install --locked --git "$URL" --rev "$REV" gke-drift

      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GKE_DRIFT_SERVICE_ACCOUNT }}

      - name: Check and comment
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          status=0
          gke-drift check --output markdown >comment.md || status=$?
          # With no report at all, an earlier "No drift" must not be left standing.
          [[ -s comment.md ]] || printf '<!-- gke-drift -->\n## gke-drift could not run\n\nSee the log.\n' >comment.md
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- gke-drift -->"))) | .id'
          earlier=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [[ -n $earlier ]]; then
            gh api --silent --method PATCH "$ISSUES/comments/$earlier" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
          exit "$status"
