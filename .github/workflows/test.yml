---
name: Test
"on": [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        ansible: [2.19.0, 2.22.1]  # The oldest that meta/runtime.yml claims, and the newest release.
    steps:
      - uses: actions/checkout@v4
      - run: sudo make test ANSIBLE=${{ matrix.ansible }}
