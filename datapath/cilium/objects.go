package cilium

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/internal/files"
)

// The files in a folder of objects.
const (
	HostObject   = "bpf_host.o"
	SocketObject = "bpf_sock.o"
)

// The programs that are attached or looked for.
const (
	fromNetdev   = "cil_from_netdev"
	toNetdev     = "cil_to_netdev"
	reverseDNAT  = "tail_nodeport_rev_dnat_ingress_ipv4"
	socketPrefix = "cil_sock"
	refusal      = "tail_no_service_ipv4"
)

// object is one file, cut down to the programs that can run and the maps that they use.
type object struct {
	*ebpf.CollectionSpec
	path string
	// entries are attached to hooks, and tails go into the calls map, by slot.
	entries []string
	tails   map[uint32]string
	// tagged means that BTF tags give the slots, as from 1.18 on.
	tagged bool
}

// objects is a folder's pair.
type objects struct{ host, socket *object }

// readObjects needs no privilege.
func readObjects(dir string) (o objects, err error) {
	o.host, err = readObject(filepath.Join(dir, HostObject), hostEntries, servicesMap, backendsMap, reverseNATMap, localsMap)
	if err == nil {
		o.socket, err = readObject(filepath.Join(dir, SocketObject), socketEntries, servicesMap, backendsMap, socketsMap)
	}
	return o, err
}

// hostEntries names the programs for the uplink's ingress and egress.
//
// Egress translates the answers of local backends. A 1.16 object that was built
// outside an agent cannot be told its device, so its cil_to_netdev would redirect
// them in a loop. The tail call by which bpf_lxc.o has them translated takes its place.
func hostEntries(o *object) []string {
	if o.Programs[reverseDNAT] != nil && !o.has("NATIVE_DEV_IFINDEX") && !o.has("interface_ifindex") {
		return []string{fromNetdev, reverseDNAT}
	}
	return []string{fromNetdev, toNetdev}
}

// socketEntries names the hooks that every build needs, and whatever others this one has.
func socketEntries(o *object) []string {
	names := []string{socketPrefix + "4_connect", socketPrefix + "4_sendmsg", socketPrefix + "4_recvmsg"}
	for _, name := range slices.Sorted(maps.Keys(o.Programs)) {
		if strings.HasPrefix(name, socketPrefix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func readObject(path string, entries func(*object) []string, roles ...role) (*object, error) {
	data, err := files.Limit{Size: files.MaxSize, Binary: true}.Read(path)
	if err != nil {
		return nil, err
	}
	o := &object{path: path}
	if o.CollectionSpec, err = parse(data); err == nil {
		o.entries = entries(o)
		err = o.prepare(roles)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return o, nil
}

func parse(data []byte) (*ebpf.CollectionSpec, error) {
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New("not a BPF object: it is not an ELF file")
	}
	switch file, err := elf.NewFile(bytes.NewReader(data)); {
	case err != nil:
		return nil, fmt.Errorf("not a BPF object: the ELF file is damaged or cut short: %w", err)
	case file.Machine != elf.EM_BPF:
		return nil, fmt.Errorf("not a BPF object: it is for the machine %s, not %s", file.Machine, elf.EM_BPF)
	case file.Data != elf.ELFDATA2LSB:
		return nil, errors.New("the object is big-endian, not little-endian")
	case file.Section(".BTF") == nil:
		return nil, errors.New("the object has no BTF to check its layouts by: it must be compiled with -g, and keep its .BTF section")
	}
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("not a readable BPF object: %w", err)
	}
	return spec, nil
}

func (o *object) prepare(roles []role) error {
	for _, name := range o.entries {
		if o.Programs[name] == nil {
			return fmt.Errorf("it has no program %s, only %v", name, slices.Sorted(maps.Keys(o.Programs)))
		}
	}
	o.followTailCalls()
	o.dropUnusedMaps()
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(o.Maps)) {
		errs = append(errs, checkLayout(o.Maps[name]))
	}
	for _, r := range roles {
		if !o.uses(r) {
			return fmt.Errorf("its programs use no map like cilium_%s: it must be built with ENABLE_IPV4 and ENABLE_NODEPORT", r)
		}
	}
	return errors.Join(errs...)
}

func (o *object) dropUnusedMaps() {
	used := map[string]bool{}
	for _, program := range o.Programs {
		for _, ins := range program.Instructions {
			used[ins.Reference()] = true
		}
	}
	maps.DeleteFunc(o.Maps, func(name string, _ *ebpf.MapSpec) bool { return !used[name] })
	maps.DeleteFunc(o.Variables, func(_ string, v *ebpf.VariableSpec) bool { return !used[v.SectionName] })
}

func (o *object) uses(r role) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(o.Maps)), func(name string) bool { return roleOf(name) == r })
}
