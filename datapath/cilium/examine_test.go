package cilium

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"github.com/throughline/throughline/datapath/cilium/ciliumtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func TestEachVersionIsKnownByWhatItDoes(t *testing.T) {
	snat := netip.MustParseAddr(ciliumtest.SNAT)
	for minor, want := range map[int]Traits{
		16: {Version: "1.16 or no proto-diff", Rules: Blind, SNAT: snat},
		17: {Version: "1.17", Rules: KeepAny, SNAT: snat},
		18: {Version: "1.18", Rules: Migrate, SNAT: snat},
		19: {Version: "1.19 or later", Rules: Migrate, SNAT: snat},
	} {
		if got, err := Examine(ciliumtest.Folder(t, ciliumtest.Object(minor))); err != nil || got != want {
			t.Errorf("1.%d: got %+v and %v, want %+v", minor, got, err, want)
		}
	}
}

func TestUnfitFilesAreRefusedWithTheCause(t *testing.T) {
	sound := ciliumtest.Object(17)
	replaced := func(old, with string) []byte { return bytes.ReplaceAll(sound, []byte(old), []byte(with)) }
	foreign := bytes.Clone(sound)
	foreign[18] = 62 // the machine in the ELF header
	for cause, content := range map[string][]byte{
		"bpf_host.o: not a BPF object: it is not an ELF file": []byte("#!/bin/sh\n"),
		"damaged or cut short":                                sound[:len(sound)/2],
		"it is for the machine EM_X86_64":                     foreign,
		"has no BTF":                                          replaced(".BTF\x00", ".FTB\x00"),
		"no program cil_from_netdev":                          replaced("cil_from_netdev", "cil_from_tunnel"),
		"bpf_sock.o: it has no program cil_sock4_connect":     replaced("cil_sock4_connect", "cil_sock6_connect"),
		"no map like cilium_lb4_services":                     replaced("lb4_services", "lb6_services"),

		"the map test_cilium_lb4_services has an unknown layout: the key has no field backend_slot": replaced("backend_slot", "backend_spot"),
	} {
		_, err := Examine(ciliumtest.Folder(t, content))
		refused(t, err, cause)
	}
	dir := ciliumtest.Folder(t, sound)
	check(t, os.Remove(filepath.Join(dir, SocketObject)))
	_, err := Examine(dir)
	refused(t, err, SocketObject)
}

func TestALayoutErrorSaysWhatDiffers(t *testing.T) {
	for cause, change := range map[string]func(*ebpf.MapSpec){
		"the value has 16 bytes, not 12": func(m *ebpf.MapSpec) { m.ValueSize = 16 },
		"its type is LRUHash, not Hash":  func(m *ebpf.MapSpec) { m.Type = ebpf.LRUHash },
		"the key has no BTF":             func(m *ebpf.MapSpec) { m.Key = nil },
		"the key's field proto has offset 9 and size 1, not offset 8 and size 1; the key's field scope has offset 8": func(m *ebpf.MapSpec) {
			members := m.Key.(*btf.Struct).Members
			members[3].Name, members[4].Name = members[4].Name, members[3].Name
		},
	} {
		spec, err := parse(ciliumtest.Object(18))
		check(t, err)
		services := spec.Maps["cilium_lb4_services_v2"]
		check(t, checkLayout(services))
		change(services)
		refused(t, checkLayout(services), cause)
	}
}

func TestMapsKeepTheirRoleWhenRenamed(t *testing.T) {
	for old, current := range map[string]string{
		"test_cilium_lb4_services": "cilium_lb4_services_v2", "test_cilium_ct_tcp4_65535": "cilium_ct4_global",
		"test_cilium_ct_any4_65535": "cilium_ct_any4_global", "test_cilium_snat_v4_external": "cilium_snat_v4_external",
		"test_cilium_neigh4": "cilium_nodeport_neigh4", "cilium_calls_hostns_00123": "cilium_calls",
	} {
		if roleOf(old) != roleOf(current) {
			t.Errorf("%s is %s, but %s is %s", old, roleOf(old), current, roleOf(current))
		}
	}
}
