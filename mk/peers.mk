# Outside programs in roles other than proxy, and from images; see docs/targets.md.

TRAEFIK_VERSION ?= 3.7.1
TRAEFIK ?= .tools/traefik/$(TRAEFIK_VERSION)
PEER_PROXY := $(KUBE_PROXY)/$(lastword $(VERSIONS))/bin/kube-proxy

# What make scoreboard runs. A target may be followed by + and its baseline, which gives the causes of its failures.
TARGETS ?= kube-proxy:$(KUBE_PROXY)/$(lastword $(VERSIONS))+baselines/kube-proxy-1.34.3.json traefik:$(TRAEFIK)+baselines/traefik-3.7.1.json

.PHONY: peers test-peers scoreboard

peers: $(PEER_PROXY) $(TRAEFIK)/bin/traefik ## install kube-proxy and Traefik from conda-forge, and the reference network plugins
	@mk/install /usr/lib/cni/portmap=containernetworking-plugins iptables=iptables nft=nftables

$(TRAEFIK)/bin/traefik:
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath $(TRAEFIK)) --override-channels --channel conda-forge traefik=$(TRAEFIK_VERSION)

test-peers: peers ## run the tests that need those
	$(GO) test -c -vet=off -tags peers -o .tools/peers.test ./cmd/throughline
	$(ROOT) KUBE_PROXY_PROGRAM=$(abspath $(PEER_PROXY)) TRAEFIK=$(abspath $(TRAEFIK)) .tools/peers.test -test.v -test.run=^TestPeer

scoreboard: build $(if $(filter file,$(origin TARGETS)),peers) ## run each of TARGETS, and set them against the rules in out/scoreboard/scoreboard.html
	@set -ef; out=$(call quote,OUT); n=0; for entry in $(TARGETS); do \
		n=$$((n + 1)); baseline=; case $$entry in *+*.json) baseline==$${entry##*+}; entry=$${entry%+*};; esac; \
		$(ROOT) bin/throughline run --target "$$entry" --focus $(call quote,FOCUS) --label $(call quote,LABEL) --out "$$out/targets/$$n" || [ $$? = 1 ]; \
		set -- "$$@" "$$out/targets/$$n/report.json$$baseline"; \
	done; $(ROOT) bin/throughline report scoreboard --out "$$out/scoreboard" "$$@"
