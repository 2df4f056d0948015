name: Packages

# Builds and tries the optimised archive, wheel and npm package of each platform.
on:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # A Linux build needs a C library as new as its builder's, so that is an old one.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/try-package "$(scripts/package)"
      # The integration suite needs Linux's /proc, so only the crates' own tests run here.
      - run: cargo test --locked --workspace --exclude dsh-tests --lib
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes libwebkit2gtk-4.1-dev
      - run: |
          cargo install --locked --path desktop --root target/window
          tar -czf "target/dist/dsh-window-$(rustc --print host-tuple).tar.gz" -C target/window/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: target/dist/dsh*
