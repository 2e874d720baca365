# Random timelines, and deliberately broken builds; see docs/exploring.md.

SEEDS ?= 1..300
# How many seeds exploration gets to find each mutant by itself. Zero leaves that out.
EXPLORE ?= 0

.PHONY: explore mutants saboteurs

explore: build ## run the random timelines of SEEDS on the tier sim, and shrink those that fail
	@$(ROOT) bin/throughline explore --seeds $(call quote,SEEDS) --shard $(call quote,SHARD) --out $(call quote,OUT)/explore

mutants: ## show that the catalog catches broken builds (needs clang-19 and llvm-19); EXPLORE=N also tries N seeds on each
	$(GO) build -o .tools/mutants ./tools/mutants
	@.tools/mutants -sudo '$(SUDO)' -out $(call quote,OUT) -focus $(call quote,FOCUS) -explore $(call quote,EXPLORE)

SABOTAGED := $(KUBE_PROXY)/1.34.3/bin/kube-proxy

saboteurs: build $(SABOTAGED) ## show that faults laid over kube-proxy are caught, and that correct variants of it pass; FULL=1 tries those harder
	$(GO) build -o .tools/saboteurs ./tools/saboteurs
	@$(ROOT) .tools/saboteurs -throughline bin/throughline -kube-proxy $(SABOTAGED) -out $(call quote,OUT)/saboteurs -focus $(call quote,FOCUS) $(if $(FULL),-full)
