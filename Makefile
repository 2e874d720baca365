# The targets that users need are conformance and test. make help lists all.

# What to test; see docs/targets.md. FOCUS is a regular expression, and LABEL a filter such as 'udp && !ipv6'.
TARGET ?=
FROM ?=
TO ?=
WITH ?=
FOCUS ?=
LABEL ?=
SHARD ?=
SEED ?=
# TIER is netns or sim, and API embedded or real.
TIER ?=
API ?=
BASELINE ?=
OUT ?= out
# How many scenarios run at once: four for each processor on native and kube-proxy, which cost little to start, and else two.
PER_PROCESSOR = $(if $(filter-out native% kube-proxy:% embedded,$(TARGET) $(FROM) $(TO) $(WITH) $(API)),2,4)
PROCS ?= $(shell n=$$(( $(PER_PROCESSOR) * $$(getconf _NPROCESSORS_ONLN) )); echo $$(( n < 16 ? n : 16 )))

# The kube-proxy releases to install, and where.
VERSIONS ?= 1.34.3
KUBE_PROXY ?= .tools/kube-proxy
MICROMAMBA ?= micromamba

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

GO ?= go
export CGO_ENABLED = 0
MODULE := github.com/throughline/throughline

# A first build spends most of its time on information for debuggers, and on optimising libraries that a run hardly enters.
# make release leaves QUICK_BUILD out.
SELDOM_RUN := k8s.io/client-go/applyconfigurations k8s.io/api k8s.io/apiextensions-apiserver k8s.io/kube-openapi sigs.k8s.io/kind \
	github.com/google github.com/onsi github.com/gopacket github.com/rivo golang.org/x/tools golang.org/x/text go
OFTEN_RUN := k8s.io/api/core k8s.io/api/discovery k8s.io/api/networking
QUICK_BUILD ?= -ldflags=-w -gcflags=all=-dwarf=false $(SELDOM_RUN:%='-gcflags=%/...=-dwarf=false -N -l') $(OFTEN_RUN:%=-gcflags=%/...=-dwarf=false)
ifeq ($(origin PLAIN_GOFLAGS),undefined)
export PLAIN_GOFLAGS := $(shell $(GO) env GOFLAGS)
endif
export GOFLAGS := $(QUICK_BUILD) $(PLAIN_GOFLAGS)

# Everything is built as the caller. Only what runs is root.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
ROOT := $(SUDO) env "PATH=$$PATH"
# quote passes a variable on as the user wrote it, with any $ or quote in it.
quote = '$(subst ','\'',$(value $(1)))'
SETTINGS := TARGET FROM TO WITH TIER API IMAGE FOCUS LABEL SHARD SEED BASELINE OUT

.PHONY: conformance suite test test-race build lint apidiff generate kube-proxy track-record release goflags clean help

conformance: suite ## run the catalog as a parallel Ginkgo suite, and write the report into out/
	@$(ROOT) THROUGHLINE_DIR="$$PWD" $(foreach name,$(SETTINGS),THROUGHLINE_$(name)=$(call quote,$(name))) \
		.tools/ginkgo run --procs=$(PROCS) --timeout=24h --silence-skips $(if $(NO_COLOR),--no-color) \
		.tools/conformance.test -- -test.run='^TestCatalog$$'

suite: export GOGC = 400
suite:
	$(GO) build -o .tools/ginkgo github.com/onsi/ginkgo/v2/ginkgo
	$(GO) test -c -vet=off -tags conformance -o .tools/conformance.test ./conformance

test: ## run the tests; TAGS=browser adds those that need Chromium
	$(GO) test -vet=off $(if $(TAGS),-tags $(TAGS)) $(if $(SUDO),-exec "sudo -E env 'PATH=$$PATH'") ./...

test-race: ## run them under the race detector, which needs a C compiler
	CGO_ENABLED=1 $(GO) test -race -vet=off -timeout 1h $(if $(SUDO),-exec "sudo -E env 'PATH=$$PATH'") ./...

build: ## build bin/throughline
	$(GO) build -o bin/throughline ./cmd/throughline

lint: ## run golangci-lint, which includes go vet
	golangci-lint run ./...

# The last release, and the packages that it promised.
RELEASE ?= 9f2de5c
PROMISED := scenarios scenarios/timeline scenarios/catalog conformance conformance/history conformance/matchers reports controlplane/subset

apidiff: ## check that the promised packages have only gained since the last release
ifeq ($(shell git cat-file -t $(RELEASE) 2>/dev/null),)
	@echo "apidiff was not run: this copy has no git history with the release $(RELEASE)" >&2
else
	$(GO) build -o .tools/apidiff golang.org/x/exp/cmd/apidiff
	rm -rf .tools/promised && mkdir .tools/promised && git archive $(RELEASE) | tar -x -C .tools/promised
	@set -e; for package in $(PROMISED); do \
		(cd .tools/promised && ../apidiff -w api $(MODULE)/$$package); \
		broken=$$(.tools/apidiff -incompatible .tools/promised/api $(MODULE)/$$package); \
		[ -z "$$broken" ] || { echo "$$package: $$broken" >&2; exit 1; }; \
	done
endif

generate: ## rebuild the BPF objects (needs clang-19 and llvm-19) and the generated pages of docs/
	$(GO) generate ./...

kube-proxy: $(VERSIONS:%=$(KUBE_PROXY)/%/bin/kube-proxy) ## install the kube-proxy releases in VERSIONS from conda-forge

$(KUBE_PROXY)/%/bin/kube-proxy:
	@command -v $(MICROMAMBA) >/dev/null || { echo "$(MICROMAMBA) is not installed: install it, or set MICROMAMBA=mamba or conda" >&2; exit 1; }
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath $(KUBE_PROXY)/$*) --override-channels --channel conda-forge kubernetes-node=$*

track-record: build peers ## show real bugs on releases that have them and on some that do not; see docs/track-record.md
	$(GO) build -o .tools/trackrecord ./tools/trackrecord
	@$(MAKE) --no-print-directory --silent kube-proxy VERSIONS="$$(.tools/trackrecord -versions)" >&2
	@$(ROOT) $(foreach name,CILIUM CALICO KUBE_ROUTER KUBE_NETWORK_POLICIES KPNG IPVS,$(name)=$(call quote,$(name))) KUBE_PROXY='$(KUBE_PROXY)' TRAEFIK='$(TRAEFIK)' \
		.tools/trackrecord -throughline bin/throughline -out $(call quote,OUT)/track-record -focus $(call quote,FOCUS) -repeat $(or $(REPEAT),1)

release: $(PLATFORMS:%=release-%) ## build archives for Linux and macOS into dist/
	cd dist && { sha256sum throughline-$(VERSION)-*.tar.gz 2>/dev/null || shasum -a 256 throughline-$(VERSION)-*.tar.gz; } > SHA256SUMS

release-%:
	rm -rf .tools/release/throughline-$(VERSION)-$* && mkdir -p dist .tools/release/throughline-$(VERSION)-$*
	GOFLAGS='$(PLAIN_GOFLAGS)' GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(GO) build -trimpath \
		-ldflags '-s -w -X $(MODULE)/internal/version.release=$(VERSION)' -o .tools/release/throughline-$(VERSION)-$*/ ./cmd/throughline
	cp -R LICENSE README.md CHANGELOG.md docs baselines deploy targets .tools/release/throughline-$(VERSION)-$*/
	find .tools/release/throughline-$(VERSION)-$* -name '*.go' -delete
	tar -C .tools/release -czf dist/throughline-$(VERSION)-$*.tar.gz throughline-$(VERSION)-$*

include $(wildcard mk/*.mk)

goflags: ## print the flags with which make builds, for GOFLAGS, so that your own go commands share its cache
	@echo "$$GOFLAGS"

clean: ## remove what make built or installed, but no report
	rm -rf bin dist .tools

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 20
