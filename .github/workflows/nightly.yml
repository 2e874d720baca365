name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  run:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: kind, make: conformance-kind}
          - {name: kind-catalog-1, make: conformance-kind FOCUS=. SHARD=1/2}
          - {name: kind-catalog-2, make: conformance-kind FOCUS=. SHARD=2/2}
          - {name: kind-docker, make: conformance-kind KIND_EXPERIMENTAL_PROVIDER=docker}
          - {name: kind-published-image, make: "conformance-kind IMAGE=kindest/node:v1.34.3"}
          - {name: kind-tests, make: test-kind}
          - {name: real-api, make: conformance API=real}
          - {name: real-api-tests, make: test-api}
          - {name: gateway-suite, make: conformance-gateway}
          - {name: catalog, make: conformance}
          - {name: long, make: conformance TIER=sim LABEL=long}
          - {name: kube-proxy, make: "peers conformance TARGET=kube-proxy:.tools/kube-proxy/1.34.3 BASELINE=baselines/kube-proxy-1.34.3.json", packages: conntrack}
          - {name: track-record, make: track-record, packages: conntrack}
          - {name: saboteurs, make: saboteurs FULL=1, packages: conntrack ipset nftables}
          - {name: soak, make: soak RUNS=5000}
          - {name: soak-kube-proxy, make: "peers soak RUNS=1000 TARGET=kube-proxy:.tools/kube-proxy/1.34.3 BASELINE=baselines/kube-proxy-1.34.3.json", packages: conntrack}
          - {name: race, make: test-race}
          - {name: mutants, make: mutants, packages: clang-19 llvm-19 libbpf-dev}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install --yes ${{ matrix.packages }}
      - run: make ${{ matrix.make }}
      - name: Show the summary
        if: always()
        run: cat out/summary.md >> "$GITHUB_STEP_SUMMARY" || true
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.name }}
          path: out/
          if-no-files-found: ignore

  older-kernel:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    # Debian's apt has the kernel.
    container:
      image: debian:12
      options: --device /dev/kvm
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git kmod make qemu-system-x86
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make test-vm conformance-vm
      - name: Show the summary
        if: always()
        run: cat out/summary.md >> "$GITHUB_STEP_SUMMARY" || true
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: older-kernel
          path: out/
