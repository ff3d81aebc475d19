# Runs `workflow admin advance`: lands approved changes, restacks their children, and moves deploys and releases on.
#
# It needs:
#   - a GitHub App installed on this repository, with write access to contents, pull requests, issues, workflows,
#     actions and deployments, and read access to checks and commit statuses;
#   - the repository variables WORKFLOW_APP_ID, and WORKFLOW_SOURCE: the git URL to build `workflow` from.
#     WORKFLOW_COMMIT may pin a commit there;
#   - an environment named `workflow`, limited to the default branch, with the App's key as the secret
#     WORKFLOW_APP_KEY. Never make it a repository secret: a workflow on any pushed branch could read it. A private
#     repository on the Free plan has no environments; run `workflow admin advance --watch` on a machine instead;
#   - advance-timer.yml beside it.
name: Workflow advance # By this name, its own jobs are not taken for a pull request's CI.

on:
  workflow_dispatch:
  workflow_run:
    workflows: [CI] # The workflows whose checks a merge waits for, and the policy's deploy workflow.
    types: [completed]
  check_suite:
    types: [completed]
  status:
  pull_request:
    types: [ready_for_review, unlabeled, closed]
  pull_request_review:
    types: [submitted, dismissed]

permissions: {}

jobs:
  # A pull request's events run its own copy of this file, so they get no secret and only start the default branch's.
  relay:
    if: >-
      startsWith(github.event_name, 'pull_request')
      && github.event.pull_request.head.repo.full_name == github.repository
      && !startsWith(github.event.pull_request.head.ref, 'workflow-batch-')
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - name: Refuse a key that every branch can read
        if: env.IS_KEY_EXPOSED == 'true'
        env:
          IS_KEY_EXPOSED: ${{ secrets.WORKFLOW_APP_KEY != '' }}
        run: |
          echo "::error::WORKFLOW_APP_KEY is a repository or organization secret. Delete it, revoke the key, and store a new one in the environment 'workflow'."
          exit 1
      - run: gh workflow run advance.yml --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --ref "$TRUNK"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          TRUNK: ${{ github.event.repository.default_branch }}

  # Checks out the default branch alone, and takes nothing from the event.
  advance:
    if: >-
      !startsWith(github.event_name, 'pull_request')
      && github.event.state != 'pending'
      && (github.event_name != 'workflow_run' || github.event.workflow_run.head_repository.full_name == github.repository)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment:
      name: workflow
      deployment: false
    permissions:
      actions: write
    concurrency:
      group: workflow-advance
      cancel-in-progress: false
    env:
      WORKFLOW_SOURCE: ${{ vars.WORKFLOW_SOURCE }}
    steps:
      # GitHub creates a missing environment with no limits, and the key then comes from a repository secret.
      # "Protected branches only" admits every branch if the repository has no classic protection.
      - name: Check that the environment is limited to the default branch
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          TRUNK: ${{ github.event.repository.default_branch }}
        run: |
          environment=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/environments/workflow
          if [ "$(gh api "$environment" --jq '.deployment_branch_policy.custom_branch_policies')" != true ] ||
            [ "$(gh api "$environment/deployment-branch-policies" --jq '.branch_policies[] | "\(.type // "branch") \(.name)"')" != "branch $TRUNK" ]; then
            echo "::error::In the environment 'workflow', choose 'Selected branches and tags' and list only the branch $TRUNK. Store WORKFLOW_APP_KEY only there."
            exit 1
          fi

      - name: Choose the version
        id: version
        env:
          PINNED: ${{ vars.WORKFLOW_COMMIT }}
        run: |
          : "${WORKFLOW_SOURCE:?set this repository variable to the git URL of workflow}"
          commit=${PINNED:-$(git ls-remote -- "$WORKFLOW_SOURCE" HEAD | cut -f1)}
          echo "commit=${commit:?WORKFLOW_SOURCE cannot be read}" >> "$GITHUB_OUTPUT"

      - id: cache
        uses: actions/cache/restore@v6
        with:
          path: ~/.cargo/bin/workflow
          key: workflow-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.commit }}

      # Of this workflow's triggers, only a dispatch may save a cache.
      - name: Leave the build to a dispatched run
        id: defer
        if: steps.cache.outputs.cache-hit != 'true' && github.event_name != 'workflow_dispatch'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
        run: gh workflow run advance.yml --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --ref "$GITHUB_REF_NAME"

      # Before the token exists, so that no build script can read it.
      - name: Install workflow
        id: install
        if: steps.cache.outputs.cache-hit != 'true' && steps.defer.outcome == 'skipped'
        env:
          COMMIT: ${{ steps.version.outputs.commit }}
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable install --locked --git "$WORKFLOW_SOURCE" workflow --rev "$COMMIT"

      - if: steps.install.outcome == 'success'
        uses: actions/cache/save@v6
        with:
          path: ~/.cargo/bin/workflow
          key: ${{ steps.cache.outputs.cache-primary-key }}

      # A push made with GITHUB_TOKEN starts no CI, so a restacked branch would never land.
      - id: app
        if: steps.defer.outcome == 'skipped'
        uses: actions/create-github-app-token@v3.2.0
        with:
          client-id: ${{ vars.WORKFLOW_APP_ID }}
          private-key: ${{ secrets.WORKFLOW_APP_KEY }}

      - if: steps.defer.outcome == 'skipped'
        uses: actions/checkout@v7
        with:
          token: ${{ steps.app.outputs.token }}
          fetch-depth: 0

      - name: Advance
        id: advance
        if: steps.defer.outcome == 'skipped'
        shell: bash
        env:
          GH_TOKEN: ${{ steps.app.outputs.token }}
          GH_ENTERPRISE_TOKEN: ${{ steps.app.outputs.token }}
          APP: ${{ steps.app.outputs.app-slug }}
        run: |
          git config user.name "${APP}[bot]"
          git config user.email "${APP}[bot]@users.noreply.github.com"
          workflow admin advance --json | tee "$RUNNER_TEMP/result.json"
          echo "pending=$(jq '.data.pending' "$RUNNER_TEMP/result.json")" >> "$GITHUB_OUTPUT"
          # A failed action fails the run, so that the timer repeats it.
          jq --exit-status '.data.pending or all(.data.actions[]; .action != "failed")' "$RUNNER_TEMP/result.json"

      - name: Enable the timer if another pass is needed, and disable it otherwise
        if: always() && steps.defer.outcome != 'success'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          IS_IDLE: ${{ steps.advance.outcome == 'success' && steps.advance.outputs.pending != 'true' }}
        run: |
          timer=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/advance-timer.yml
          is_active=$(gh api "$timer" --jq '.state == "active"')
          case $IS_IDLE,$is_active in
            true,true) gh api --method PUT "$timer/disable" ;;
            false,false) gh api --method PUT "$timer/enable" ;;
          esac
