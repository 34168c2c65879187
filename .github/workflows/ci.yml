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
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/slipway
          key: tools-${{ hashFiles('dev/programs/**', 'dev/tools/**', 'dev/testhost/**', 'dev/mirror/**') }}
      # Test hosts share the runner's kernel, and may not load modules themselves.
      - run: sudo modprobe --all overlay br_netfilter vxlan
      - run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: .test/*-logs
          include-hidden-files: true
