package balancer

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
)

const sweepInterval = 10 * time.Second

// Monitoring configures health checks. The zero value is usable.
type Monitoring struct {
	// Dial opens a TCP connection from the balancer's network. By default that is the process's.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
	// Interval is the pause between two checks of a member, 3 s by default. Timeout is 1 s.
	Interval, Timeout time.Duration
	// Failures in a row make a member unhealthy, 3 by default. One success makes it healthy.
	Failures int
}

// checked is one member of one Service, under one check.
type checked struct {
	service string
	Member
	HealthCheck
}

// Monitor checks the members' health and sweeps the maps, until the context
// ends or a map cannot be written. A new member is checked at once.
func (b *Balancer) Monitor(ctx context.Context, m Monitoring) error {
	m.Interval, m.Timeout, m.Failures = cmp.Or(m.Interval, 3*time.Second), cmp.Or(m.Timeout, time.Second), cmp.Or(m.Failures, 3)
	if m.Dial == nil {
		m.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return every(ctx, sweepInterval, func() error { _, err := b.Sweep(); return err })
	})
	running := map[checked]context.CancelFunc{}
	for ctx.Err() == nil {
		wanted := b.toCheck()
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

func (b *Balancer) toCheck() map[checked]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := map[checked]bool{}
	for name, svc := range b.services {
		for _, m := range svc.Members {
			if svc.Health.Port != 0 {
				all[checked{name, m, svc.Health}] = true
			}
		}
	}
	return all
}

func (b *Balancer) watch(ctx context.Context, m Monitoring, c checked) error {
	failures := 0
	return every(ctx, m.Interval, func() error {
		if failures++; m.passes(ctx, c) {
			failures = 0
		}
		if ctx.Err() == nil && (failures == 0 || failures >= m.Failures) {
			return b.SetHealth(c.service, c.MAC, failures == 0)
		}
		return nil
	})
}

func (m Monitoring) passes(ctx context.Context, c checked) bool {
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
