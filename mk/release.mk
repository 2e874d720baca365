# The last release's agent beside this one; see docs/datapath.md.

RELEASED := .tools/released/$(RELEASE)

.PHONY: test-release

$(RELEASED)/throughline:
	rm -rf $(RELEASED) && mkdir -p $(RELEASED)/source && git archive $(RELEASE) | tar -x -C $(RELEASED)/source
	cd $(RELEASED)/source && GOFLAGS='$(PLAIN_GOFLAGS)' $(GO) build -o ../throughline ./cmd/throughline

test-release: build $(RELEASED)/throughline ## hold flows through an upgrade from the agent of RELEASE, and back (needs the git history)
	cp datapath/testdata/released.yaml $(RELEASED)/
	@$(ROOT) bin/throughline run --from $(RELEASED)/released.yaml --to native --out $(call quote,OUT)/release \
		--focus '^upgrade/(rolling|busy-flows|churn-while-mixed|node-port|node-client|hairpin|host-network|fragments|path-mtu|affinity)(-ipv6)?$$'
