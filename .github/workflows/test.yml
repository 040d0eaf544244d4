name: Build and test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: test-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian has the linters' versions. The tests of Slurm and containers make namespaces.
    container: { image: "debian:12", options: --privileged --init }
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git zstd
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/infersweep-kernels
            ~/.cache/infersweep-tidy
          key: test-${{ github.sha }}
          restore-keys: test-
      - run: git config --global --add safe.directory "$PWD" && .ci/run
