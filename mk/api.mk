# etcd and kube-apiserver behind the tier netns; see docs/embedded-api.md.

API_VERSION ?= 1.34.3
REAL_API := .tools/api

.PHONY: real-api test-api

real-api: $(REAL_API)/bin/etcd ## install kube-apiserver from conda-forge and build an etcd, for API=real

$(REAL_API)/bin/kube-apiserver:
	@command -v $(MICROMAMBA) >/dev/null || { echo "$(MICROMAMBA) is not installed: install it, or set MICROMAMBA=mamba or conda" >&2; exit 1; }
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath $(REAL_API)) --override-channels --channel conda-forge kubernetes-server=$(API_VERSION)

$(REAL_API)/bin/etcd: $(wildcard tools/etcd/*) | $(REAL_API)/bin/kube-apiserver
	$(GO) -C tools/etcd build -o $(abspath $@) .

# sudo keeps these two variables only by way of ROOT.
API_ENVIRONMENT = KUBEBUILDER_ASSETS="$(or $(KUBEBUILDER_ASSETS),$(abspath $(REAL_API))/bin)" \
	THROUGHLINE_GATEWAY_CRDS="$$($(GO) list -m -f '{{.Dir}}' sigs.k8s.io/gateway-api)/config/crd/standard"
API_PROGRAMS := $(if $(KUBEBUILDER_ASSETS),,real-api)

ifeq ($(API),real)
conformance: $(API_PROGRAMS)
conformance: ROOT += $(API_ENVIRONMENT)
endif

test-api: $(API_PROGRAMS) ## run the tests that need etcd and kube-apiserver
	$(GO) test -c -vet=off -tags realapi -o .tools/realapi.test ./topology/realapi
	$(ROOT) $(API_ENVIRONMENT) .tools/realapi.test -test.v
