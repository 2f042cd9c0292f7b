name: depute
on:
  issues:
    types: [labeled]
  pull_request_review:
    types: [submitted]

permissions:
  actions: read
  checks: read
  statuses: read
  contents: write
  issues: write
  pull-requests: write

jobs:
  work:
    if: >-
      github.event.label.name == 'depute' || (startsWith(github.event.pull_request.head.ref, 'depute/')
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.review.author_association))
    name: depute
    runs-on: ubuntu-24.04
    concurrency: depute-${{ github.event.issue.number || github.event.pull_request.number }}
    steps:
      # The settings come from the default branch, and never from a pull request.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/depute/actions/work-on@REF
        with:
          number: ${{ github.event.issue.number || github.event.pull_request.number }}
          remediate: ${{ github.event_name == 'pull_request_review' }}
          budget: "10"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
