version: "2"

run:
  build-tags: [conformance, browser, kind, peers, realapi, vm]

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
      # Lowest first. Of this module, each layer may import only what it lists; a "$" ends a name that is no prefix.
      # cmd/ and tools/ stand on top, and tests may import anything.
      rules:
        # What every layer may use.
        shared:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!$test"
          deny: &module [{pkg: github.com/throughline/throughline/, desc: imports run one way; see docs/architecture.md}]
          allow:
            - github.com/throughline/throughline/internal/
        deploy:
          list-mode: lax
          files: ["${base-path}/deploy/**", "${base-path}/targets/**", "!$test"]
          deny: *module
        # The software under test knows nothing of the testbed.
        controlplane:
          list-mode: lax
          files: ["${base-path}/controlplane/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/controlplane
        datapath:
          list-mode: lax
          files: ["${base-path}/datapath/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/controlplane
            - github.com/throughline/throughline/datapath
        # Places to run know no scenario and no target.
        topology:
          list-mode: lax
          files: ["${base-path}/topology/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/topology
        timeline:
          list-mode: lax
          files: ["${base-path}/scenarios/timeline/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
        history:
          list-mode: lax
          files: ["${base-path}/conformance/history/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
        # The checks know nothing of any target.
        checks:
          list-mode: lax
          files:
            - "${base-path}/conformance/internal/checks/**"
            - "${base-path}/conformance/internal/oracle/**"
            - "${base-path}/conformance/internal/rules/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/checks
            - github.com/throughline/throughline/conformance/internal/oracle
            - github.com/throughline/throughline/conformance/internal/rules
            - github.com/throughline/throughline/conformance/internal/httprequest
            - github.com/throughline/throughline/conformance/internal/certificate
        reports:
          list-mode: lax
          files: ["${base-path}/reports/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/reports
        # Scenarios are data, and run nothing.
        authoring:
          list-mode: lax
          files: ["${base-path}/scenarios/**", "!${base-path}/scenarios/timeline/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/scenarios
        # Virtual time and what runs on it know no tier.
        simulation:
          list-mode: lax
          files: ["${base-path}/sim/**", "!${base-path}/sim/explore/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/sim$
            - github.com/throughline/throughline/sim/cloud
            - github.com/throughline/throughline/sim/wire
            - github.com/throughline/throughline/controlplane
            - github.com/throughline/throughline/datapath
        # The runner owns the interfaces of tiers and targets.
        runner:
          list-mode: lax
          files: ["${base-path}/conformance/internal/runner/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/checks
            - github.com/throughline/throughline/conformance/internal/oracle
            - github.com/throughline/throughline/conformance/internal/rules
        # Tiers and targets plug into the runner, and judge nothing.
        tiers:
          list-mode: lax
          files:
            - "${base-path}/conformance/internal/**"
            - "!${base-path}/conformance/internal/checks/**"
            - "!${base-path}/conformance/internal/oracle/**"
            - "!${base-path}/conformance/internal/rules/**"
            - "!${base-path}/conformance/internal/runner/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/runner
            - github.com/throughline/throughline/conformance/internal/live
            - github.com/throughline/throughline/conformance/internal/world
            - github.com/throughline/throughline/conformance/internal/tier/
            - github.com/throughline/throughline/targets
            - github.com/throughline/throughline/conformance/internal/objects
            - github.com/throughline/throughline/conformance/internal/traffic
            - github.com/throughline/throughline/conformance/internal/provider
            - github.com/throughline/throughline/conformance/internal/httprequest
            - github.com/throughline/throughline/conformance/internal/certificate
            - github.com/throughline/throughline/reports$
            - github.com/throughline/throughline/deploy
            - github.com/throughline/throughline/topology
            - github.com/throughline/throughline/sim$
            - github.com/throughline/throughline/sim/cloud
            - github.com/throughline/throughline/sim/wire
            - github.com/throughline/throughline/controlplane
            - github.com/throughline/throughline/datapath
        engine:
          list-mode: lax
          files: ["${base-path}/conformance/engine/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/internal/
            - github.com/throughline/throughline/reports
            - github.com/throughline/throughline/topology
        review:
          list-mode: lax
          files: ["${base-path}/conformance/review/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/reports$
            - github.com/throughline/throughline/conformance/engine
        exploration:
          list-mode: lax
          files: ["${base-path}/sim/explore/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/reports
            - github.com/throughline/throughline/conformance/engine
            - github.com/throughline/throughline/sim/explore/
        matchers:
          list-mode: lax
          files: ["${base-path}/conformance/matchers/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/reports$
        suite:
          list-mode: lax
          files: ["${base-path}/conformance/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/internal/
            - github.com/throughline/throughline/scenarios$
            - github.com/throughline/throughline/reports$
            - github.com/throughline/throughline/conformance/engine
            - github.com/throughline/throughline/conformance/matchers
        # Examples use only what is promised.
        examples:
          list-mode: lax
          files: ["${base-path}/examples/**", "!$test"]
          deny: *module
          allow:
            - github.com/throughline/throughline/scenarios$
            - github.com/throughline/throughline/scenarios/timeline
            - github.com/throughline/throughline/scenarios/catalog$
            - github.com/throughline/throughline/conformance$
            - github.com/throughline/throughline/conformance/history
            - github.com/throughline/throughline/conformance/matchers
            - github.com/throughline/throughline/reports$
            - github.com/throughline/throughline/controlplane/subset
        unplaced:
          list-mode: lax
          files:
            - "$all"
            - "!${base-path}/cmd/**"
            - "!${base-path}/conformance/*.go"
            - "!${base-path}/conformance/engine/**"
            - "!${base-path}/conformance/history/**"
            - "!${base-path}/conformance/internal/**"
            - "!${base-path}/conformance/matchers/**"
            - "!${base-path}/conformance/review/**"
            - "!${base-path}/controlplane/**"
            - "!${base-path}/datapath/**"
            - "!${base-path}/deploy/**"
            - "!${base-path}/examples/**"
            - "!${base-path}/internal/**"
            - "!${base-path}/reports/**"
            - "!${base-path}/scenarios/**"
            - "!${base-path}/sim/**"
            - "!${base-path}/targets/**"
            - "!${base-path}/tools/**"
            - "!${base-path}/topology/**"
            - "!$test"
          deny: [{pkg: github.com/throughline/throughline/, desc: this folder needs a layer in .golangci.yml}]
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
