package world

import (
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
)

// hosts knows the addresses of every node, pod, outside host and controller, and what the testbed dropped in each.
type hosts struct {
	book    *objects.Book
	records []history.Host
	// senders has those that flows can come from.
	senders map[string]sender
	// probed has the networks in which a full buffer may have cost a probe. A node's
	// counters also count the target's own sockets, so it is here only once probes use it.
	probed map[string]Network
	drops  []string
}

type sender struct {
	Host
	record history.Host
}

func newHosts() *hosts {
	return &hosts{book: objects.NewBook(), senders: map[string]sender{}, probed: map[string]Network{}}
}

func (hs *hosts) add(record history.Host, host Host) {
	record.Addrs = host.Addrs()
	hs.senders[record.Name] = sender{host, record}
	hs.record(record)
}

func (hs *hosts) record(record history.Host) {
	hs.records = append(hs.records, record)
	hs.book.AddHost(record)
}

// countDrops reads a network's counters for the last time.
func (hs *hosts) countDrops(name string) error {
	network := hs.probed[name]
	if network == nil {
		return nil
	}
	delete(hs.probed, name)
	drops, err := network.Drops()
	for _, drop := range drops {
		hs.drops = append(hs.drops, drop+" in "+name)
	}
	return err
}

func (hs *hosts) countAllDrops() ([]string, error) {
	for _, name := range slices.Sorted(maps.Keys(hs.probed)) {
		if err := hs.countDrops(name); err != nil {
			return hs.drops, err
		}
	}
	return hs.drops, nil
}
