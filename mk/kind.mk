# Real clusters; see docs/kind.md.

# IMAGE is a node image for your own Docker or Podman. Without it, one is assembled from packages.
IMAGE ?=
NODES ?= 3

# What runs without FOCUS and LABEL. FOCUS=. runs all that the tier can express.
KIND_SCENARIOS := protocol/tcp-and-udp-on-one-port protocol/host-ports service/affinity slices/terminating restart/crash restart/graceful \
	upgrade/rolling subset/node-replaced gateway/grant-revoked policy/no-gap-at-restart policy/new-pod-is-isolated
KIND_ENVIRONMENT = THROUGHLINE_KIND_NODES=$(call quote,NODES) MICROMAMBA=$(call quote,MICROMAMBA) \
	$(foreach name,THROUGHLINE_CACHE KIND_EXPERIMENTAL_PROVIDER,$(if $($(name)),$(name)=$(call quote,$(name)))) \
	THROUGHLINE_GATEWAY_CRDS="$$($(GO) list -m -f '{{.Dir}}' sigs.k8s.io/gateway-api)/config/crd/standard"
kind-option = $(if $(value $(2)),--$(1)=$(call quote,$(2)))

.PHONY: conformance-gateway conformance-kind test-kind kind-tools

conformance-kind: build $(if $(IMAGE),,kind-tools) ## run the main scenarios, or FOCUS and LABEL, on a kind cluster
	@$(ROOT) $(KIND_ENVIRONMENT) bin/throughline run --tier=kind $(call kind-option,image,IMAGE) \
		$(if $(value FOCUS)$(value LABEL),$(call kind-option,focus,FOCUS) $(call kind-option,label,LABEL),--focus='^($(subst $() ,|,$(strip $(KIND_SCENARIOS))))$$') \
		$(call kind-option,target,TARGET) $(call kind-option,from,FROM) $(call kind-option,to,TO) \
		$(call kind-option,shard,SHARD) $(call kind-option,seed,SEED) $(call kind-option,baseline,BASELINE) $(call kind-option,out,OUT)

conformance-gateway: build $(if $(IMAGE),,kind-tools) ## run the Gateway API's own conformance suite against the native controller, on a kind cluster
	$(GO) -C tools/gatewaysuite build -o $(abspath .tools/gatewaysuite)/ . ./echo
	$(GO) -C tools/gatewaysuite test -c -vet=off -o $(abspath .tools/gatewaysuite/suite) ./suite
	@$(ROOT) $(KIND_ENVIRONMENT) sh -c 'exec "$$0" -crds "$$THROUGHLINE_GATEWAY_CRDS" "$$@"' .tools/gatewaysuite/gatewaysuite -throughline $(abspath bin/throughline) \
		-suite $(abspath .tools/gatewaysuite/suite) -echo $(abspath .tools/gatewaysuite/echo) -out "$$(realpath -m $(call quote,OUT))/gateway-suite" \
		-image $(call quote,IMAGE) -- $(call kind-option,run-test,FOCUS)

KIND_PROXIES := $(KUBE_PROXY)/1.33.4/bin/kube-proxy $(KUBE_PROXY)/1.34.3/bin/kube-proxy

test-kind: build kind-tools $(KIND_PROXIES) ## run the tests that need a cluster: kube-proxy, target files, the sharded Job, interruption
	$(GO) test -c -vet=off -tags kind -o .tools/kind.test ./conformance/internal/tier/kind
	$(ROOT) $(KIND_ENVIRONMENT) THROUGHLINE=$(abspath bin/throughline) KUBE_PROXIES='$(abspath $(KIND_PROXIES))' \
		.tools/kind.test -test.v -test.timeout=2h -test.run=$(if $(value FOCUS),$(call quote,FOCUS),OnACluster)
	$(GO) test -c -vet=off -tags kind -o .tools/contract.test ./conformance/internal/tier
	$(ROOT) $(KIND_ENVIRONMENT) .tools/contract.test -test.v -test.timeout=1h -test.run=$(if $(value FOCUS),$(call quote,FOCUS),OnACluster)

kind-tools: ## install what is missing to assemble the node image, and Podman unless Docker is running
	@mk/install mmdebstrap=mmdebstrap /usr/share/keyrings/debian-archive-keyring.gpg=debian-archive-keyring
	@case $(call quote,KIND_EXPERIMENTAL_PROVIDER) in docker) exit;; podman) ;; *) $(ROOT) docker info >/dev/null 2>&1 && exit;; esac; \
	mk/install podman=podman runc=runc netavark=netavark aardvark-dns=aardvark-dns iptables=iptables
