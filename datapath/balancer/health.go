package balancer

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const sweepInterval = 10 * time.Second

// DefaultFailures is the default of Monitoring.Failures.
const DefaultFailures = 3

// Monitoring configures health checks. The zero value is usable.
type Monitoring struct {
	// Dial opens a TCP connection from the balancer's network. By default that is the process's.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
	// Interval is the pause between two checks of a member, 3 s by default. Timeout is 1 s.
	Interval, Timeout time.Duration
	// Failures in a row make a member unhealthy. One success makes it healthy.
	Failures int
}

// Check is one member of one Service, under one check.
type Check struct {
	Service string
	Member
	HealthCheck
}

// Monitor checks the members' health and sweeps the maps, until the context
// ends or a map cannot be written. A new member is checked at once.
func (b *Balancer) Monitor(ctx context.Context, m Monitoring) error {
	m.Interval, m.Timeout, m.Failures = cmp.Or(m.Interval, 3*time.Second), cmp.Or(m.Timeout, time.Second), cmp.Or(m.Failures, DefaultFailures)
	if m.Dial == nil {
		m.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return every(ctx, sweepInterval, func() error { _, err := b.Sweep(); return err })
	})
	running := map[Check]context.CancelFunc{}
	for ctx.Err() == nil {
		wanted := map[Check]bool{}
		for _, c := range b.Checks() {
			wanted[c] = true
		}
		for c, stop := range running {
			if !wanted[c] {
				stop()
				delete(running, c)
			}
		}
		for c := range wanted {
			if running[c] == nil {
				watchCtx, stop := context.WithCancel(ctx)
				running[c] = stop
				group.Go(func() error { return b.watch(watchCtx, m, c) })
			}
		}
		select {
		case <-b.changed:
		case <-ctx.Done():
		}
	}
	return group.Wait()
}

func (b *Balancer) wakeMonitor() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// Checks lists what Monitor checks, for a simulation in its place.
func (b *Balancer) Checks() (all []Check) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(b.services)) {
		svc := b.services[name]
		for _, m := range svc.Members {
			if svc.Health.Port != 0 {
				all = append(all, Check{name, m, svc.Health})
			}
		}
	}
	return all
}

func (b *Balancer) watch(ctx context.Context, m Monitoring, c Check) error {
	failures := 0
	return every(ctx, m.Interval, func() error {
		failures++
		if m.passes(ctx, c) {
			failures = 0
		}
		if ctx.Err() == nil && (failures == 0 || failures >= m.Failures) {
			return b.SetHealth(c.Service, c.MAC, failures == 0)
		}
		return nil
	})
}

func (m Monitoring) passes(ctx context.Context, c Check) bool {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	to := netip.AddrPortFrom(c.Addr, c.Port)
	conn, err := m.Dial(ctx, to)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	if c.Path == "" {
		return true
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", c.Path, to); err != nil {
		return false
	}
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), nil)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// every calls do now, and again after each pause, until it fails or the context ends.
func every(ctx context.Context, pause time.Duration, do func() error) error {
	for ctx.Err() == nil {
		if err := do(); err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}
