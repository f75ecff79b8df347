name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
        edition: [tensorguard, tensorguard-gate]
    runs-on: ${{ matrix.runner }}
    env:
      EDITION: ${{ matrix.edition }}
      FEATURES: ${{ matrix.edition == 'tensorguard' && 'index' || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --release --locked --no-default-features --features "$FEATURES"
      - name: Check the version and the main job
        run: |
          test "$(target/release/tensorguard --version)" = "tensorguard ${GITHUB_REF_NAME#v}"
          target/release/tensorguard scan --diff examples/pooling/add-operator.patch --no-precedents --fail-on never | grep zero-divisor
      - name: Pack
        run: |
          archive="$EDITION-$GITHUB_REF_NAME-$(rustc +1.95 --print host-tuple).tar.gz"
          tar -czf "$archive" LICENSE README.md -C target/release tensorguard
          shasum -a 256 "$archive" >"$archive.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.edition }}-${{ matrix.runner }}
          path: "*.tar.gz*"
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: RUSTUP_TOOLCHAIN=1.95 pipx run 'maturin>=1.16,<2' build --release --out wheels
      - name: Check the main job
        run: |
          python3 -m venv fresh
          fresh/bin/pip install wheels/*.whl
          fresh/bin/tensorguard scan --diff examples/pooling/add-operator.patch --no-precedents --fail-on never | grep zero-divisor
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: wheels/*.whl
  publish:
    needs: [build, wheel]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./*.tar.gz* ./*.whl --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
