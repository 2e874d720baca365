# Outside programs in roles other than proxy, and from images; see docs/targets.md.

TRAEFIK_VERSION ?= 3.7.1
TRAEFIK ?= .tools/traefik/$(TRAEFIK_VERSION)
PEER_PROXY := $(KUBE_PROXY)/$(lastword $(VERSIONS))/bin/kube-proxy

.PHONY: peers test-peers

peers: $(PEER_PROXY) $(TRAEFIK)/bin/traefik ## install kube-proxy and Traefik from conda-forge, and the reference network plugins
	@mk/install /usr/lib/cni/portmap=containernetworking-plugins iptables=iptables nft=nftables

$(TRAEFIK)/bin/traefik:
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath $(TRAEFIK)) --override-channels --channel conda-forge traefik=$(TRAEFIK_VERSION)

test-peers: peers ## run the tests that need those
	$(GO) test -c -vet=off -tags peers -o .tools/peers.test ./cmd/throughline
	$(ROOT) KUBE_PROXY_PROGRAM=$(abspath $(PEER_PROXY)) TRAEFIK=$(abspath $(TRAEFIK)) .tools/peers.test -test.v -test.run=^TestPeer
