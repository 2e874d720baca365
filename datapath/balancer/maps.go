package balancer

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cilium/ebpf"
)

const chunkSlots = 128

// The keys and values whose generated forms would split an address into words.
type (
	chunk     [chunkSlots]MAC
	memberKey struct {
		Service uint64
		Node    MAC
		_       uint16
	}
	frontendKey struct {
		Addr     [16]byte
		Port     uint16
		Protocol Protocol
		_        uint8
	}
)

func keyOf(f Frontend) frontendKey {
	return frontendKey{Addr: f.Addr.Addr().As16(), Port: bits.ReverseBytes16(f.Addr.Port()), Protocol: f.Protocol}
}

// table is a Maglev table in the chunks map.
type table struct {
	id    uint64
	slots int
	nodes []MAC
}

func chunksFor(slots int) uint32 { return uint32((slots + chunkSlots - 1) / chunkSlots) }

// writeTable adds a table for the nodes, unless the one in use is theirs.
func (b *Balancer) writeTable(svc *service, nodes []MAC) error {
	size := tableSize(len(svc.healthy)) // by all members, so that ill health does not resize it
	if len(nodes) == 0 {
		size = 0
	}
	if n := len(svc.tables); n > 0 && svc.tables[n-1].slots == size && slices.Equal(svc.tables[n-1].nodes, nodes) {
		return nil
	}
	b.serial++
	t := table{id: b.serial, slots: size, nodes: nodes}
	slots := maglev(b.seed, nodes, size)
	for i := range int(chunksFor(size)) {
		var c chunk
		copy(c[:], slots[i*chunkSlots:])
		if err := b.objects.Chunks.Put(&xdpChunkKey{Table: t.id, Index: uint64(i)}, &c); err != nil {
			return errors.Join(fmt.Errorf("service %s: write its table: %w", svc.Name, err), b.dropTable(t))
		}
	}
	svc.tables = append(svc.tables, t)
	return nil
}

// dropTables deletes all but the newest tables.
func (b *Balancer) dropTables(svc *service, keep int) error {
	for len(svc.tables) > keep {
		if err := b.dropTable(svc.tables[0]); err != nil {
			return err
		}
		svc.tables = svc.tables[1:]
	}
	return nil
}

func (b *Balancer) dropTable(t table) error {
	for i := range chunksFor(t.slots) {
		if err := remove(b.objects.Chunks, &xdpChunkKey{Table: t.id, Index: uint64(i)}); err != nil {
			return err
		}
	}
	return nil
}

// writeFrontends points each frontend at the newest table, in one step, and deletes those no longer listed.
func (b *Balancer) writeFrontends(svc *service) error {
	t := svc.tables[len(svc.tables)-1]
	value := xdpFrontend{Service: svc.id, Table: t.id, Slots: uint32(t.slots)}
	for f := range svc.frontends {
		if !slices.Contains(svc.Frontends, f) {
			if err := remove(b.objects.Frontends, keyOf(f)); err != nil {
				return err
			}
			delete(svc.frontends, f)
			delete(b.owners, f)
		}
	}
	for _, f := range svc.Frontends {
		if svc.frontends[f] != value {
			if err := b.objects.Frontends.Put(keyOf(f), &value); err != nil {
				return fmt.Errorf("service %s: write frontend %s: %w", svc.Name, f.Addr, err)
			}
			svc.frontends[f], b.owners[f] = value, svc.Name
		}
	}
	return nil
}

func (b *Balancer) writeMember(svc *service, node MAC, until xdpMember) error {
	if old, written := svc.written[node]; written && old == until {
		return nil
	}
	if err := b.objects.Members.Put(memberKey{Service: svc.id, Node: node}, &until); err != nil {
		return fmt.Errorf("service %s: write a member: %w", svc.Name, err)
	}
	svc.written[node] = until
	return nil
}

// forgetMembers deletes the members whose drain is over by now.
func (b *Balancer) forgetMembers(svc *service, now uint64) error {
	for node, until := range svc.written {
		if max(until.TcpUntil, until.UdpUntil) <= now {
			if err := remove(b.objects.Members, memberKey{Service: svc.id, Node: node}); err != nil {
				return err
			}
			delete(svc.written, node)
		}
	}
	return nil
}

func remove(m *ebpf.Map, key any) error {
	if err := m.Delete(key); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
		return fmt.Errorf("delete from %s: %w", m, err)
	}
	return nil
}
