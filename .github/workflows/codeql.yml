name: CodeQL

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: 17 3 * * 1

permissions: {}

jobs:
  analyze:
    runs-on: ubuntu-latest
    permissions: { contents: read, security-events: write }
    strategy:
      fail-fast: false
      matrix:
        include:
          - { language: c-cpp, build-mode: manual }
          - { language: actions, build-mode: none }
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: github/codeql-action/init@v4
        with: { languages: "${{ matrix.language }}", build-mode: "${{ matrix.build-mode }}" }
      - if: matrix.build-mode == 'manual'
        run: scripts/build
        env:
          CCACHE_DISABLE: 1 # CodeQL sees only what the compiler does.
      - uses: github/codeql-action/analyze@v4
        with: { category: "/language:${{ matrix.language }}" }
