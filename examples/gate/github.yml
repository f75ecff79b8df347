# Save this as .github/workflows/tensorguard.yml. OWNER is whoever hosts your copy of TensorGuard.
name: TensorGuard
on:
  pull_request:
  merge_group:
  # A pull request can use only the caches of its own and of its base branch.
  push:
    branches: [main]
permissions:
  contents: read
  # For `sarif: true`. Only a private repository needs `actions`.
  # security-events: write
  # actions: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          persist-credentials: false
      - uses: OWNER/tensorguard@v0.1.0
        with:
          # Remove this line when the trial is over.
          fail-on: never
