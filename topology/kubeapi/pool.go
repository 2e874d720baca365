package kubeapi

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

const firstNodePort, lastNodePort = 30000, 32767

// pool hands out the values of a range in order. Like kube-apiserver it leaves
// a band at the bottom for last, so that values that users ask for stay free.
type pool[T comparable] struct {
	name     string // the range, for errors
	size     uint64
	band     uint64
	at       func(index uint64) T
	contains func(T) bool

	cursor uint64 // counts from the top of the band, and past size when the range wraps
	used   sets.Set[T]
	freed  sets.Set[T] // given back since the range last wrapped
}

func newNodePortPool() *pool[int32] {
	const size = lastNodePort - firstNodePort + 1
	return &pool[int32]{
		name: fmt.Sprintf("%d-%d", firstNodePort, lastNodePort), size: size, band: size / 32,
		at:       func(index uint64) int32 { return firstNodePort + int32(index) },
		contains: func(port int32) bool { return port >= firstNodePort && port <= lastNodePort },
		used:     sets.New[int32](), freed: sets.New[int32](),
	}
}

// newAddressPool leaves out the network address and the IPv4 broadcast address.
func newAddressPool(prefix netip.Prefix) *pool[netip.Addr] {
	base := prefix.Addr()
	count := uint64(1) << min(base.BitLen()-prefix.Bits(), 32)
	at := func(index uint64) netip.Addr {
		raw := base.AsSlice()
		low := raw[len(raw)-4:]
		binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)+uint32(index)+1)
		addr, _ := netip.AddrFromSlice(raw)
		return addr
	}
	p := &pool[netip.Addr]{name: prefix.String(), size: count - 1, at: at, used: sets.New[netip.Addr](), freed: sets.New[netip.Addr]()}
	if base.Is4() {
		p.size--
	}
	if count > 16 {
		p.band = min(max(count/16, 16), 256)
	}
	p.contains = func(addr netip.Addr) bool {
		return prefix.Contains(addr) && addr != base && (addr.Is6() || addr != at(p.size))
	}
	return p
}

// claim is what one write takes from a pool. The pool does not change until
// commit, so a refused write or a dry run costs nothing.
type claim[T comparable] struct {
	pool   *pool[T]
	owned  []T // held by the object before this write
	taken  []T
	cursor uint64
}

func (p *pool[T]) claim(owned []T) *claim[T] {
	return &claim[T]{pool: p, owned: owned, cursor: p.cursor}
}

// take claims a value that the object asks for.
func (c *claim[T]) take(value T) error {
	if !c.pool.contains(value) {
		return fmt.Errorf("not in the valid range %s", c.pool.name)
	}
	if c.pool.used.Has(value) && !slices.Contains(c.owned, value) {
		return errAllocated
	}
	c.taken = append(c.taken, value)
	return nil
}

// next claims the next free value.
func (c *claim[T]) next() (value T, err error) {
	p := c.pool
	for range 2 * p.size {
		wrapped := c.cursor >= p.size
		value = p.at((c.cursor + p.band) % p.size)
		c.cursor++
		if !p.used.Has(value) && !slices.Contains(c.taken, value) && (wrapped || !p.freed.Has(value)) {
			c.taken = append(c.taken, value)
			return value, nil
		}
	}
	return *new(T), fmt.Errorf("the range %s is full", p.name)
}

// commit makes the object hold exactly what was taken.
func (c *claim[T]) commit() {
	p := c.pool
	if c.cursor > p.size {
		c.cursor %= p.size
		clear(p.freed)
	}
	p.cursor = c.cursor
	p.used.Delete(c.owned...).Insert(c.taken...)
	p.freed.Insert(c.owned...).Delete(c.taken...)
}
