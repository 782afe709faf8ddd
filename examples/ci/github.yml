# Save as .github/workflows/mcp.yml. Replace OWNER, and the lines that install and start your server.
name: MCP server

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  # Only the last step needs these two.
  actions: read
  security-events: write

jobs:
  mcprove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          # For the base of a pull request.
          fetch-depth: 0
      # For Python: actions/setup-python, then pip install.
      - run: npm ci

      - name: Run the suite
        uses: OWNER/mcprove@main
        with:
          suite: mcp-tests
          # Leave this out to use the server that the suite or mcprove.yaml names, with its `env`.
          server: node server.js
          baseline: mcp-baseline.json
          fail-on-regression: true

      - name: Audit the server
        id: check
        if: ${{ !cancelled() }}
        uses: OWNER/mcprove@main
        with:
          command: check
          server: node server.js

      - name: Compare with the base
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: OWNER/mcprove@main
        with:
          command: compare
          server: node server.js

      - name: Show the findings in code scanning
        if: ${{ !cancelled() && steps.check.outputs.reports != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.check.outputs.reports }}/mcprove.sarif
          category: mcprove
