# Other kernels, under QEMU and without root; see docs/vm.md.

# KERNEL is ROOT/boot/vmlinuz-VERSION, or a Debian package of a kernel. Without it, apt fetches the newest of KERNEL_SERIES.
KERNEL ?=
KERNEL_SERIES ?= 6.1
# ACCEL is auto, kvm or tcg. VM_FLAGS may add -cpus N, -memory MIB and -module NAME.
ACCEL ?= auto
VM_FLAGS ?=
VM_PACKAGES ?= ./datapath/internal/hook ./datapath/internal/kernel ./datapath/balancer ./datapath/policy/... ./conformance/internal/traffic/sockets

VM_KERNELS := .tools/kernels
VM_UNPACKED := $(if $(KERNEL),$(if $(filter %.deb,$(KERNEL)),$(VM_KERNELS)/$(basename $(notdir $(KERNEL)))),$(VM_KERNELS)/$(KERNEL_SERIES))
VM_IMAGE = $(if $(VM_UNPACKED),$$(echo $(abspath $(VM_UNPACKED))/boot/vmlinuz-*),$(abspath $(KERNEL)))
# With the module sctp, probes use the kernel's SCTP sockets. Nothing loads ip_vs on demand.
VM_RUN = $(abspath .tools/vmrun) -kernel $(VM_IMAGE) -accel $(ACCEL) -module sctp -module ip_vs $(VM_FLAGS)
VM_LABEL := protocol || upgrade || sctp
vm-option = $(if $(value $(2)),--$(1)=$(call quote,$(2)))

.PHONY: conformance-vm test-vm vm-tools

conformance-vm: build vm-tools ## run protocol/, upgrade/ and SCTP, or FOCUS and LABEL, on another kernel under QEMU
	@$(VM_RUN) -write $(call quote,OUT) -console $(call quote,OUT)/console.log bin/throughline run \
		$(if $(value FOCUS)$(value LABEL),$(call vm-option,focus,FOCUS) $(call vm-option,label,LABEL),--label='$(VM_LABEL)') \
		$(call vm-option,target,TARGET) $(call vm-option,from,FROM) $(call vm-option,to,TO) \
		$(call vm-option,shard,SHARD) $(call vm-option,seed,SEED) $(call vm-option,baseline,BASELINE) $(call vm-option,out,OUT) \
		$(if $(filter file,$(origin PROCS)),--parallel=1,--parallel=$(PROCS))

test-vm: vm-tools ## run the tests that depend on the kernel there
	THROUGHLINE_KERNEL=$(VM_IMAGE) $(GO) test -vet=off -count 1 -tags vm ./topology/vm
	$(GO) test -vet=off -p 1 -count 1 -timeout 60m -exec "$(VM_RUN)" $(VM_PACKAGES)

vm-tools: $(VM_UNPACKED)
	$(GO) build -o .tools/vmrun ./tools/vmrun

$(VM_KERNELS)/%:
	@command -v dpkg-deb >/dev/null || { echo "dpkg-deb is not installed: give KERNEL=ROOT/boot/vmlinuz-VERSION" >&2; exit 1; }
	@rm -rf $@.part && mkdir -p $@.part
ifeq ($(KERNEL),)
	@package=$$(apt-cache search --names-only '^linux-image-$(subst .,[.],$*)[.][^-]*(-[0-9]+)?-amd64$$' | cut -d' ' -f1 | sort -V | tail -n 1); \
		test -n "$$package" || { echo "apt knows no Debian kernel of the series $*: run apt-get update, or give KERNEL" >&2; exit 1; }; \
		cd $@.part && apt-get download -qq -o APT::Sandbox::User="$$(id -un)" "$$package"
endif
	dpkg-deb --extract $(or $(KERNEL),$@.part/*.deb) $@.part/root
	@mv $@.part/root $@ && rm -rf $@.part
