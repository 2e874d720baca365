package cilium

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// role is a map's job. It stays the same while the map's name changes between versions and builds.
type role string

// The maps that the writer uses.
const (
	servicesMap   role = "lb4_services"
	backendsMap   role = "lb4_backends"
	reverseNATMap role = "lb4_reverse_nat"
	matchesMap    role = "lb_affinity_match"
	rangesMap     role = "lb4_source_range"
	socketsMap    role = "lb4_reverse_sk"
	localsMap     role = "lxc"
	identitiesMap role = "ipcache"
	fragmentsMap  role = "ipv4_frag_datagrams"
	callsMap      role = "calls"
)

var (
	decoration = regexp.MustCompile(`^(test_)?cilium_|_(v\d+|\d+|global)$`)
	renamed    = map[role]role{"calls_hostns": callsMap, "calls_netdev": callsMap, "ct_tcp4": "ct4", "ct_tcp6": "ct6", "neigh4": "nodeport_neigh4", "neigh6": "nodeport_neigh6"}
)

func roleOf(name string) role {
	r := role(decoration.ReplaceAllString(name, ""))
	if current, found := renamed[r]; found {
		return current
	}
	return r
}

type field struct {
	name         string
	offset, size int
}

// shape is a key or a value. A size of zero allows any.
type shape struct {
	size   int
	fields []field
}

// layout is what the types in rows.go assume of a map.
type layout struct {
	kind       ebpf.MapType
	key, value shape
}

var layouts = map[role]layout{
	servicesMap: {
		ebpf.Hash,
		shape{12, []field{{"address", 0, 4}, {"dport", 4, 2}, {"backend_slot", 6, 2}, {"proto", 8, 1}, {"scope", 9, 1}}},
		shape{12, []field{{"backend_id", 0, 4}, {"affinity_timeout", 0, 4}, {"count", 4, 2}, {"rev_nat_index", 6, 2}, {"flags", 8, 1}, {"flags2", 9, 1}}},
	},
	backendsMap:   {ebpf.Hash, shape{size: 4}, shape{12, []field{{"address", 0, 4}, {"port", 4, 2}, {"proto", 6, 1}, {"flags", 7, 1}}}},
	reverseNATMap: {ebpf.Hash, shape{size: 2}, shape{6, []field{{"address", 0, 4}, {"port", 4, 2}}}},
	matchesMap:    {ebpf.Hash, shape{8, []field{{"backend_id", 0, 4}, {"rev_nat_id", 4, 2}}}, shape{size: 1}},
	rangesMap:     {ebpf.LPMTrie, shape{12, []field{{"rev_nat_id", 4, 2}, {"addr", 8, 4}}}, shape{size: 1}},
	socketsMap: {
		ebpf.LRUHash,
		shape{16, []field{{"cookie", 0, 8}, {"address", 8, 4}, {"port", 12, 2}}},
		shape{8, []field{{"address", 0, 4}, {"port", 4, 2}, {"rev_nat_index", 6, 2}}},
	},
	localsMap:     {ebpf.Hash, shape{20, []field{{"ip4", 0, 4}, {"family", 16, 1}}}, shape{48, []field{{"flags", 8, 4}}}},
	identitiesMap: {ebpf.LPMTrie, shape{24, []field{{"family", 7, 1}, {"ip4", 8, 4}}}, shape{0, []field{{"sec_identity", 0, 4}}}},
}

// checkLayout says how a map differs from what the writer assumes, if it writes that map.
func checkLayout(m *ebpf.MapSpec) error {
	want, written := layouts[roleOf(m.Name)]
	if !written {
		return nil
	}
	differences := slices.Concat(want.key.differences("key", m.Key, m.KeySize), want.value.differences("value", m.Value, m.ValueSize))
	if m.Type != want.kind {
		differences = append(differences, fmt.Sprintf("its type is %s, not %s", m.Type, want.kind))
	}
	if len(differences) == 0 {
		return nil
	}
	return errors.New("the map " + m.Name + " has an unknown layout: " + strings.Join(differences, "; "))
}

func (s shape) differences(part string, t btf.Type, size uint32) (found []string) {
	if s.size != 0 && int(size) != s.size {
		found = append(found, fmt.Sprintf("the %s has %d bytes, not %d", part, size, s.size))
	}
	if _, void := t.(*btf.Void); len(s.fields) > 0 && (t == nil || void) {
		return append(found, "the "+part+" has no BTF")
	}
	have := fieldsOf(t, 0, maxNesting)
	for _, want := range s.fields {
		switch i := slices.IndexFunc(have, func(f field) bool { return f.name == want.name }); {
		case i < 0:
			found = append(found, fmt.Sprintf("the %s has no field %s", part, want.name))
		case have[i] != want:
			found = append(found, fmt.Sprintf("the %s's field %s has offset %d and size %d, not offset %d and size %d",
				part, want.name, have[i].offset, have[i].size, want.offset, want.size))
		}
	}
	return found
}

// maxNesting bounds the walk through a file's types, which may be circular.
const maxNesting = 4

// fieldsOf lists the fields of a struct or union, with those of its anonymous members.
func fieldsOf(t btf.Type, base, depth int) (fields []field) {
	var members []btf.Member
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Struct:
		members = t.Members
	case *btf.Union:
		members = t.Members
	}
	for _, m := range members {
		offset := base + int(m.Offset.Bytes())
		if m.Name == "" && depth > 0 {
			fields = append(fields, fieldsOf(m.Type, offset, depth-1)...)
		} else if size, err := btf.Sizeof(m.Type); err == nil && m.BitfieldSize == 0 {
			fields = append(fields, field{m.Name, offset, size})
		}
	}
	return fields
}
