name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "0"

defaults:
  run:
    shell: bash

jobs:
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      # Tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --no-fail-fast
      - if: runner.os == 'macOS' && !cancelled()
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Try each way out of the confined copy, as an ordinary user and as root
        if: runner.os == 'macOS' && !cancelled()
        run: |
          python -m pip install --quiet --requirement tests/servers/requirements.txt
          python -m pytest tests/interop/test_seatbelt_guards.py -k user
          sudo "$(command -v python)" -m pytest -p no:cacheprovider tests/interop/test_seatbelt_guards.py -k root

  linux:
    strategy:
      fail-fast: false
      matrix:
        stages: [readme conformance, lint clippy, interop]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v6
        with:
          node-version: 20
          cache: npm
          cache-dependency-path: "**/package-lock.json"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.stages }}
      # The sandbox needs user namespaces.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.stages }}
