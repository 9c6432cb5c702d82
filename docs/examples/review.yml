# Reviews a pull request with a restricted agent. The policy and this workflow both come from the base branch.
# Add no step that runs anything from `head`: this job holds the model's key.
name: Review

on: pull_request_target

permissions:
  contents: read

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          path: base
          persist-credentials: false

      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: head
          fetch-depth: 0
          persist-credentials: false

      - id: review
        uses: your-org/pinfold@FULL_COMMIT_SHA
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: agent
          # Such as a file that holds: extends = ["builtin:ci-review"]
          policy: base/.github/pinfold-review.toml
          workspace: head
          model: ${{ vars.REVIEW_MODEL }}
          prompt: >-
            Review the change that `git diff ${{ github.event.pull_request.base.sha }}...HEAD` shows.
            List its faults, the worst first, each with its file and line.

      - if: always() && steps.review.outputs.audit-log != ''
        uses: actions/upload-artifact@v4
        with:
          name: review
          path: |
            ${{ steps.review.outputs.output-file }}
            ${{ steps.review.outputs.audit-log }}
