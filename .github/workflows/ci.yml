name: CI

on: [push, pull_request]

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The whole history, from which `make compat` takes the releases.
          fetch-depth: 0
      - run: rustup update stable
      - run: .ci/run
        env:
          LARMOR_CORPUS: ""

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: make test

  # Its GPU is WARP, the software adapter that Windows comes with.
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo test --locked --features hdf5-static
