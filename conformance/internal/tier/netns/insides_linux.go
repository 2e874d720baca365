package netns

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/pin"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Suffer implements world.Reachable.
func (n *node) Suffer(t timeline.Trouble) error {
	switch t.Kind {
	case timeline.FlushRules, timeline.FlushNAT:
		return n.s.network.FlushRules(n.Namespace, t.Kind == timeline.FlushNAT)
	case timeline.Reboot:
		return errors.Join(n.unpinAll(), n.s.network.Forget(n.Namespace))
	case timeline.FullConntrack:
		return n.Namespace.RefuseNewFlows(!t.Over)
	case timeline.LinkDown:
		if n.s.balancers != nil {
			n.s.balancers.Partition(n.Namespace, !t.Over)
		}
		return n.s.network.SetCarrier(n.Namespace, t.Over)
	default:
		return fmt.Errorf("the trouble %s is not one of a node's kernel", t.Kind)
	}
}

// eachPinned visits the BPF objects that are pinned on the node.
func (n *node) eachPinned(visit func(path string, object any) error) error {
	return filepath.WalkDir(n.machine.BPFFS, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(path, ".debug") {
			return nil // the target may unpin an object at any time
		}
		object, err := pin.Load(path, nil)
		if err != nil {
			return nil // as above
		}
		defer func() { _ = object.Close() }()
		return visit(path, object)
	})
}

// unpinAll detaches each link first, since the kernel lets go of an unpinned one only later.
func (n *node) unpinAll() error {
	return n.eachPinned(func(path string, object any) error {
		if attached, is := object.(link.Link); is {
			_ = attached.Detach() // one of a kind that cannot be goes with its pin
		}
		return os.Remove(path)
	})
}

// flowWindow is long enough for the bystanders to open connections of each protocol.
const flowWindow = 300 * time.Millisecond

// Census implements world.Reachable. A BPF map is taken for a flow table if it evicts entries, or if its keys change while nothing else does.
func (n *node) Census() (map[string]int, error) {
	before, err := n.readMaps()
	if err != nil {
		return nil, err
	}
	if len(before) > 0 {
		n.s.Sleep(flowWindow)
	}
	after, mapsErr := n.readMaps()
	counts, err := n.s.network.Census(n.Namespace)
	if err := errors.Join(mapsErr, err); err != nil {
		return nil, err
	}
	counts["pinned BPF maps"] = len(after)
	for name, keys := range after {
		if keys == before[name] {
			counts["entries of the BPF map "+name] = keys.count
		}
	}
	return counts, nil
}

// keySet stands for a map's keys, in any order.
type keySet struct {
	count  int
	digest [sha256.Size]byte
}

// readMaps leaves the keys out for a map whose entries are always there, or come and go by themselves.
func (n *node) readMaps() (map[string]keySet, error) {
	maps := map[string]keySet{}
	return maps, n.eachPinned(func(path string, object any) error {
		m, is := object.(*ebpf.Map)
		if !is {
			return nil
		}
		var keys keySet
		if slices.Contains([]ebpf.MapType{ebpf.Hash, ebpf.PerCPUHash, ebpf.LPMTrie, ebpf.HashOfMaps}, m.Type()) {
			for key, _ := m.NextKeyBytes(nil); key != nil && keys.count < int(m.MaxEntries()); key, _ = m.NextKeyBytes(key) {
				keys.count++
				for i, b := range sha256.Sum256(key) {
					keys.digest[i] ^= b
				}
			}
		}
		maps[strings.TrimPrefix(path, n.machine.BPFFS+"/")] = keys
		return nil
	})
}
