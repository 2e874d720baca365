package cilium

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"
)

// dump prints the entries that are pinned in bpffs, one a line.
func dump(w io.Writer, bpffs string) error {
	set := mapSet{open: map[role]*ebpf.Map{}}
	for _, r := range []role{servicesMap, backendsMap} {
		m, err := ebpf.LoadPinnedMap(filepath.Join(pinned(bpffs, mapPins), string(r)), &ebpf.LoadPinOptions{ReadOnly: true})
		if err != nil {
			return fmt.Errorf("open the %s map in %s: %w", r, bpffs, err)
		}
		defer func() { _ = m.Close() }()
		set.open[r] = m
	}
	var t table
	if err := errors.Join(t.services.adopt(&set, servicesMap), t.backends.adopt(&set, backendsMap)); err != nil {
		return err
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// String lists the masters with their active backends. An internal entry ends in /i.
func (t *table) String() string {
	var text []byte
	for _, key := range slices.SortedFunc(maps.Keys(t.services.rows), func(a, b serviceKey) int {
		return cmp.Or(a.frontend().Compare(b.frontend()), cmp.Compare(a.Scope, b.Scope))
	}) {
		if key.Slot != 0 {
			continue
		}
		row := t.services.rows[key]
		text = fmt.Appendf(text, "%s%s id=%d flags=%02x,%02x", key.frontend(), map[scope]string{internal: "/i"}[key.Scope],
			row.ReverseNAT.value(), row.Flags, row.Flags2)
		for n := range int(row.Count) {
			id := backendID(t.services.rows[key.slot(n+1)].Value)
			text = fmt.Appendf(text, " %d=%s", id, t.backends.rows[id].At.addr())
		}
		text = append(text, '\n')
	}
	return string(text)
}
