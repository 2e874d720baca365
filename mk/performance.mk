# Speed beside the peers, and steadiness; see docs/performance.md.

RUNS ?= 2000
KILLS ?= 50
PEER := $(KUBE_PROXY)/1.34.3

.PHONY: bench soak

bench: build $(PEER)/bin/kube-proxy .tools/released/$(RELEASE)/throughline ## measure each goal beside its peer; CILIUM=DIR adds Cilium's programs, and FOCUS picks rows
	$(GO) build -o .tools/bench ./tools/bench
	@.tools/bench -sudo '$(SUDO)' -kube-proxy $(PEER) -cilium $(call quote,CILIUM) -released $(RELEASED) \
		-shard $(call quote,SHARD) -focus $(call quote,FOCUS) -out $(call quote,OUT)

soak: build ## repeat the catalog beside busy loops for RUNS runs, then kill KILLS runs and look for leftovers
	$(GO) build -o .tools/soak ./tools/soak
	@$(ROOT) .tools/soak -throughline bin/throughline -runs $(call quote,RUNS) -kills $(call quote,KILLS) -seed $(or $(SEED),1) \
		-target $(call quote,TARGET) -baseline $(call quote,BASELINE) -focus $(call quote,FOCUS) -label $(call quote,LABEL) -out $(call quote,OUT)/soak
