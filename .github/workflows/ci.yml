name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - uses: temporalio/setup-temporal@v0
      - uses: taiki-e/install-action@cargo-deny
      - name: Allow the jail on this throwaway runner
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm install --global npm@11
      - run: rustup toolchain install
      - run: bash .ci/run
      - name: Scan our own dependencies
        run: target/debug/codegenie scan --manager cargo
