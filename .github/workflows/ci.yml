# The checks are all in .ci/run, so that they are the same on any machine.
name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The conda environments and ccache. No restore-keys: a changed file gets a new environment,
      # and the old ones would pile up in the cache.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/graft
          key: graft-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('environment.yml', '.ci/environment.yml') }}

      - run: .ci/run
