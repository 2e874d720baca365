package cilium

import (
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// scopes plans each scope by itself, as Cilium does. So an ANY entry that 1.17
// keeps does not stop a new internal one from getting a protocol.
type scopes struct {
	table    *table
	keying   plan.Keying
	activate func() error

	claims map[string][]plan.Claim
	// reconcilers is by scope. It is empty until the first sync.
	reconcilers []*plan.Reconciler
}

func (s *scopes) set(source string, claims []plan.Claim) {
	s.claims[source] = claims
	if len(claims) == 0 {
		delete(s.claims, source)
	}
	for in, r := range s.reconcilers {
		r.Set(source, s.within(scope(in), claims))
	}
}

// setAddresses moves node ports and host ports to the node's present addresses.
func (s *scopes) setAddresses(own []netip.Addr) (err error) {
	if !slices.Equal(own, s.table.own) {
		s.table.own = own
		for source, claims := range s.claims {
			s.set(source, claims)
		}
	}
	for _, addr := range own {
		err = errors.Join(err, s.table.locals.put(toLocalKey(addr), localRow{Flags: localHost}))
	}
	return err
}

// within returns a scope's part of the claims, with one for each of the node's addresses in place of a wildcard.
func (s *scopes) within(in scope, claims []plan.Claim) (part []plan.Claim) {
	for _, c := range claims {
		addrs := []netip.Addr{c.Frontend.Addr.Addr()}
		switch addr := addrs[0]; {
		case !addr.Is4() || addr.IsLoopback() || in == internal && !twoScopes(c.Entry):
			continue
		case addr.IsUnspecified():
			addrs = s.table.own
		}
		if c.Frontend.Protocol == plan.TCP {
			c.Entry.Inside, c.Entry.Outside = withIdle(c.Entry.Inside, c.Idle), withIdle(c.Entry.Outside, c.Idle)
		}
		for _, addr := range addrs {
			c.Frontend.Addr = netip.AddrPortFrom(addr, c.Frontend.Addr.Port())
			part = append(part, c)
		}
	}
	return part
}

// withIdle keeps the rows of backends that do not serve, because a connection ends with its backend's row.
func withIdle(pool plan.Pool, idle []plan.Backend) plan.Pool {
	pool.Draining = slices.Concat(pool.Draining, idle)
	return pool.Normalized()
}

// sync writes the internal scope first, because the external one leads to it.
func (s *scopes) sync() ([]plan.Failure, error) {
	if s.reconcilers == nil {
		s.reconcilers = []*plan.Reconciler{external: s.reconcilerFor(external), internal: s.reconcilerFor(internal)}
	}
	inner, err1 := s.reconcilers[internal].Sync()
	outer, err2 := s.reconcilers[external].Sync()
	return append(inner, outer...), errors.Join(err1, err2)
}

func (s *scopes) reconcilerFor(in scope) *plan.Reconciler {
	r := plan.NewReconciler(s.keying, writer{s, in})
	for source, claims := range s.claims {
		r.Set(source, s.within(in, claims))
	}
	return r
}

// writer is one scope's plan.Writer. Its deletions take effect at the table's next sweep.
type writer struct {
	*scopes
	in scope
}

// unread is the kind of an adopted entry. No claim has it, so each is put once, which writes only what differs.
const unread = plan.HostPort + 1

// Entries gives each entry to whoever claims its address now, since the maps name no owner.
func (w writer) Entries() plan.Table {
	owners := map[netip.AddrPort]plan.Owner{}
	claims := w.within(w.in, slices.Concat(slices.Collect(maps.Values(w.claims))...))
	for _, put := range plan.Plan(plan.Blind, claims, nil).Puts {
		owners[put.Frontend.Addr] = put.Entry.Owner
	}
	entries := plan.Table{}
	for key := range w.table.entries {
		if key.Scope == w.in {
			entries[key.frontend()] = plan.Entry{Owner: owners[key.At.addr()], Kind: unread}
		}
	}
	return entries
}

func (w writer) Put(put plan.Put) error { return w.table.put(masterKey(put.Frontend, w.in), put.Entry) }

func (w writer) Delete(f plan.Frontend) error {
	delete(w.table.entries, masterKey(f, w.in))
	return nil
}

func (w writer) Activate() error {
	if w.in == internal {
		return nil
	}
	return w.activate()
}

func (writer) Commit() error { return nil }
