# Starts advance.yml while work is pending that no event announces: a bake, a retry or a CI timeout.
# advance.yml enables this workflow when a pass leaves such work, and disables it otherwise, so an idle repository uses
# no Actions minutes. It is a separate file because GitHub disables a whole workflow, not one trigger.
name: Workflow advance timer

on:
  schedule:
    - cron: "*/10 * * * *"

permissions: {}

jobs:
  dispatch:
    if: vars.WORKFLOW_APP_ID != ''
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_ENTERPRISE_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - name: Start a pass, unless the last twelve have failed
        # A cancelled run is no failure: the concurrency group cancels a pending run when another event arrives.
        run: |
          failure_count=$(gh run list --workflow advance.yml --event workflow_dispatch --status completed --limit 12 \
            --json conclusion --jq 'map(select(.conclusion == ("failure", "timed_out", "startup_failure"))) | length')
          if [ "$failure_count" -lt 12 ]; then
            gh workflow run advance.yml --ref "$GITHUB_REF_NAME"
          else
            gh workflow disable advance-timer.yml
            echo "::error::advance.yml keeps failing, so the timer is disabled. Fix the cause, then run advance.yml."
            exit 1
          fi
