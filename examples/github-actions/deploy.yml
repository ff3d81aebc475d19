# Copy to .github/workflows/deploy.yml, and put this in .workflow.toml:
#
#   high_risk = ["scripts/deploy"]    # whatever this workflow runs
#
#   [deploy]
#   workflow = "deploy.yml"
#   canary = [5, 25, 100]
#   bake = "5m"
#
# `workflow admin advance` dispatches one run for each step and follows it. A run that fails fails the step.
name: Deploy
# A dispatch has no idempotency key, so a run is found again by the key in its name.
run-name: ${{ inputs.key }}

on:
  workflow_dispatch:
    inputs:
      key:
        description: The same for every repeat of a step
        required: true
      action:
        description: validate, deploy, verify or rollback
        required: true
      commit:
        description: The candidate
        required: true
      source:
        description: The commit whose scripts may run; before the gate it is production's
        required: true
      percent:
        description: The candidate's share of traffic, for deploy and verify
      production:
        description: The commit that has the rest of the traffic; empty before the first deploy

# A rollback must not overtake the step that it undoes.
concurrency: deploy

permissions:
  contents: read

jobs:
  step:
    runs-on: ubuntu-latest
    # Below the policy's `timeout`, which is 15 minutes unless it is set.
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ inputs.source }}
          persist-credentials: false
      # The inputs go through the environment, so that none is ever read as shell text.
      - name: Send the request to the provider
        env:
          INPUTS: ${{ toJSON(inputs) }}
        run: |
          jq -c '{action, key, commit, production: (if (.production // "") == "" then null else .production end)}
            + if (.percent // "") == "" then {} else {percent: (.percent | tonumber)} end' <<<"$INPUTS" >"$RUNNER_TEMP/request"
          scripts/deploy <"$RUNNER_TEMP/request"
