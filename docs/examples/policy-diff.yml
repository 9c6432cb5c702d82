# Fails if a pull request lets pinfold.toml, or a file that it extends, grant anything new.
name: Policy

on: pull_request

permissions:
  contents: read

jobs:
  widened:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false

      - uses: actions/checkout@v4
        with:
          path: merged
          persist-credentials: false

      - uses: your-org/pinfold@FULL_COMMIT_SHA
        with:
          command: policy-diff
          policy: base/pinfold.toml
          new-policy: merged/pinfold.toml
          workspace: merged
