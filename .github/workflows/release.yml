# Pushing a tag such as v0.1.0 publishes that version's archives, with its section of the changelog.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

env:
  GH_REPO: ${{ github.repository }}
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  draft:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check the tag against the version and the changelog
        run: |
          version=${GITHUB_REF_NAME#v}
          for crate in . guest-sdk guest-sdk/macros host/testing; do
            grep -H --fixed-strings --line-regexp "version = \"$version\"" "$crate/Cargo.toml"
          done
          awk -v version="$version" '/^## / { on = $2 == version; next } on' CHANGELOG.md >notes.md
          test -s notes.md
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}

  archive:
    needs: draft
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make test
      - run: make test-install
      - run: make dist
      - run: gh release upload "$GITHUB_REF_NAME" target/dist/* --clobber
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: archive
    runs-on: ubuntu-latest
    steps:
      - run: gh release edit "$GITHUB_REF_NAME" --draft=false
        env:
          GH_TOKEN: ${{ github.token }}
