package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// Describe lists the files in dir and the pods in the state pinned in bpffs, whether or not an agent is running.
func Describe(bpffs, dir string) (string, error) {
	state, err := filter.OpenMaps(bpffs)
	if err != nil {
		return "", err
	}
	text, err := describe(state, realDisk(dir))
	return text, errors.Join(err, state.Close())
}

func describe(m filter.Maps, d disk) (string, error) {
	state, err1 := m.Read()
	counters, err2 := m.Counters()
	names, err3 := d.list()
	if err := errors.Join(err1, err2, err3); err != nil {
		return "", err
	}
	var out strings.Builder
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !fileName.MatchString(name) }) {
		var f file
		data, err := d.read(name)
		if errors.Is(err, fs.ErrNotExist) { // the agent has just removed it
			continue
		} else if err == nil {
			err = fileFormat.Decode(data, &f)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(&out, "file %s users=%s\n", name, strings.Join(f.Users, ","))
	}
	rules := func(t filter.Table) string {
		if t.ID == 0 {
			return "open"
		}
		return fmt.Sprint(t.Length)
	}
	for _, addr := range slices.SortedFunc(maps.Keys(state.Subjects), netip.Addr.Compare) {
		s := state.Subjects[addr]
		fmt.Fprintf(&out, "pod %s device=%d ingress=%s egress=%s\n", addr, s.Device, rules(s.Ingress), rules(s.Egress))
	}
	fmt.Fprintf(&out, "entries rules=%d members=%d connections=%d\n", entries(state.Tables), entries(state.Sets), counters.Connections)
	fmt.Fprintf(&out, "packets denied-ingress=%d denied-egress=%d spoofed=%d untracked=%d\n", counters.Ingress, counters.Egress, counters.Spoofed, counters.Full)
	return out.String(), nil
}

func entries[K comparable, V any](all map[filter.ID]map[K]V) (n int) {
	for _, one := range all {
		n += len(one)
	}
	return n
}
