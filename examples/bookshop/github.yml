# Save as .github/workflows/mcp.yml, and replace OWNER.
name: MCP server

on: [push, pull_request]

permissions:
  contents: read

jobs:
  mcprove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: sudo apt-get update && sudo apt-get install --yes postgresql
      - run: pip install "mcp>=2.4,<3" "psycopg[binary]"
      - uses: OWNER/mcprove@main
      - uses: OWNER/mcprove@main
        if: ${{ !cancelled() }}
        with:
          command: check
