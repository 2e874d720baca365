version: "2"

run:
  build-tags: [conformance, browser, kind, realapi, vm]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        # Lowest first. Each layer may import only what it lists.
        timeline:
          list-mode: lax
          files: ["**/scenarios/timeline/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
        # The record of a run.
        history:
          list-mode: lax
          files: ["**/conformance/history/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
        # The checks know nothing of any target.
        checks:
          list-mode: lax
          files: ["**/conformance/internal/checks/*.go", "**/conformance/internal/expect/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/expect
        # Reports read histories.
        reports:
          list-mode: lax
          files: ["**/reports/*.go", "**/reports/internal/**/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/reports
        # Scenarios are data, and run nothing.
        authoring:
          list-mode: lax
          files: ["**/scenarios/**/*.go", "**/scenarios/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/scenarios
        # The runner owns the interfaces of tiers and targets.
        runner:
          list-mode: lax
          files: ["**/conformance/runner/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/expect
        # Tiers and targets plug into the runner.
        tiers:
          list-mode: lax
          files: ["**/conformance/internal/netns/*.go", "**/conformance/internal/kind/*.go", "**/conformance/internal/simulated/*.go", "**/conformance/internal/live/*.go", "**/conformance/internal/provider/*.go", "**/conformance/internal/objects/*.go", "**/conformance/internal/probe/*.go", "**/conformance/internal/targets/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/runner
            - github.com/throughline/throughline/conformance/internal/netns
            - github.com/throughline/throughline/conformance/internal/objects
            - github.com/throughline/throughline/conformance/internal/probe
            - github.com/throughline/throughline/conformance/internal/live
            - github.com/throughline/throughline/conformance/internal/provider
            - github.com/throughline/throughline/deploy
            - github.com/throughline/throughline/topology
            - github.com/throughline/throughline/datapath
            - github.com/throughline/throughline/controlplane
            - github.com/throughline/throughline/sim
            - github.com/throughline/throughline/reports$
        # Virtual time and what runs on it know no tier. Exploration stands above the engine, and is not among them.
        simulation:
          list-mode: lax
          files: ["**/sim/*.go", "**/sim/cloud/*.go", "**/sim/fleet/*.go", "**/sim/wire/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/sim$
            - github.com/throughline/throughline/sim/cloud
            - github.com/throughline/throughline/datapath
            - github.com/throughline/throughline/controlplane
        # Places to run know no scenario and no target.
        topology:
          list-mode: lax
          files: ["**/topology/**/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/topology
        # The software under test knows nothing of the testbed.
        under-test:
          list-mode: lax
          files: ["**/datapath/*.go", "**/datapath/**/*.go", "**/controlplane/*.go", "**/controlplane/**/*.go", "!$test"]
          deny: [{pkg: github.com/throughline/throughline, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/datapath
            - github.com/throughline/throughline/controlplane
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/throughline/throughline]
