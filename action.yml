name: mcprove
description: Test or audit an MCP server, and upload the reports
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: "`test` runs a YAML suite. `check` audits a server with no set-up. `compare` shows how its behaviour has changed"
    default: test
  suite:
    description: For `test` and `compare`, a file or a folder. Without it, mcp-tests or else evals
  server:
    description: A command or a URL. It replaces the server that the suite or mcprove.yaml names
  fixture:
    description: For `test` and `compare`, a folder that each server gets a copy of
  base:
    description: For `compare`, the earlier version as a command or a URL
  base-ref:
    description: For `compare`, the Git ref of the earlier version. Without it or `base`, the base of the pull request
  base-build:
    description: The shell command that builds the checkout of that ref
  # These two have no `default`, because it could not be told from a value that the user gave. It would then overrule
  # fail-on-regression and mcprove.yaml.
  threshold:
    description: >-
      The percentage of tests, or for `check` of gates, that must pass. Without it 100, less the known failures that
      fail-on-regression accepts
  timeout:
    description: For each request. Without it, the timeout in mcprove.yaml or else 30s
  baseline:
    description: A baseline to compare with, saved by mcprove or mcp-assert
  fail-on-regression:
    description: Fail on what is worse than in the baseline, and accept its failures
    default: "false"
  args:
    description: More arguments for the command. Quotes group words, and nothing is expanded
  working-directory:
    description: The folder to run in, which the other paths are relative to
    default: .
  version:
    description: "`latest`, a release such as 0.1.0, or `source` to build this action's own checkout"
    default: latest
  badge:
    description: Also write the badge to this file, a .svg or a .json for shields.io
  upload:
    description: Upload the reports as an artifact
    default: "true"
  artifact-name:
    description: Must be unique in the workflow run. Without it, mcprove-COMMAND- and a random ending

outputs:
  passed:
    description: How many tests, or for `check` gates, passed
    value: ${{ steps.run.outputs.passed }}
  failed:
    description: How many failed
    value: ${{ steps.run.outputs.failed }}
  skipped:
    description: How many were skipped
    value: ${{ steps.run.outputs.skipped }}
  total:
    description: The sum of the three
    value: ${{ steps.run.outputs.total }}
  reports:
    description: The folder with junit.xml, mcprove.sarif, badge.json, badge.svg, report.html and report.json
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install mcprove
      id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        ACTION_SERVER: ${{ github.server_url }}
        ACTION_REPOSITORY: ${{ github.action_repository }}

    - name: Allow the sandbox
      id: sandbox
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/sandbox.sh"

    - name: Run mcprove
      id: run
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        ACTION_BINARY: ${{ steps.install.outputs.binary }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_FIXTURE: ${{ inputs.fixture }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_BASE_REF: ${{ inputs.base-ref }}
        INPUT_BASE_BUILD: ${{ inputs.base-build }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_BADGE: ${{ inputs.badge }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}

    - name: Upload the reports
      if: ${{ !cancelled() && steps.run.outputs.artifact != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
        if-no-files-found: error
