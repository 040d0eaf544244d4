# Posts the verdict on a fork's pull request. It runs main's code only, and takes nothing from the
# fork but the comment's text.
name: Sweep comment

on:
  workflow_run:
    workflows: [Sweep]
    types: [completed]

permissions: {}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.head_repository.full_name != github.repository
      && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    permissions: { actions: read, contents: read, pull-requests: write }
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: scripts/build
      - uses: actions/download-artifact@v4
        with:
          name: verdict
          path: ${{ runner.temp }}/sweep/verdict
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: build/bin/infersweep ci comment --dir "$RUNNER_TEMP/sweep"
        env:
          GITHUB_TOKEN: ${{ github.token }}
