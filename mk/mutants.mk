# Random timelines, and deliberately broken builds; see docs/exploring.md.

SEEDS ?= 1..300
# How many seeds exploration gets to find each mutant by itself. Zero leaves that out.
EXPLORE ?= 0

.PHONY: explore mutants

explore: build ## run the random timelines of SEEDS on the tier sim, and shrink those that fail
	@$(ROOT) bin/throughline explore --seeds $(call quote,SEEDS) --shard $(call quote,SHARD) --out $(call quote,OUT)/explore

mutants: ## show that the catalog catches broken builds (needs clang-19 and llvm-19); EXPLORE=N also tries N seeds on each
	$(GO) build -o .tools/mutants ./tools/mutants
	@.tools/mutants -sudo '$(SUDO)' -out $(call quote,OUT) -focus $(call quote,FOCUS) -explore $(call quote,EXPLORE)
