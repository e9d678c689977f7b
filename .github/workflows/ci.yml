name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Advisories and new versions of dependencies come without a commit.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The checks of compatibility need the latest release.
          fetch-depth: 0
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      # The runner has conda and Python, with which the script installs the services. Pods need root.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run

  # `.ci/run` follows the tutorial on the workspace's build. This job starts from nothing, as a new user does.
  new-user:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          # Cargo cannot fetch from a shallow clone.
          fetch-depth: 0
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: sudo --preserve-env env "PATH=$PATH" scripts/check-packages --fresh

  advisories-and-licences:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: "1.95.0"
