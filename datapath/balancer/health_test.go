package balancer_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throughline/throughline/datapath/balancer"
)

// What a node does with a health check, besides answering with a status.
const (
	refuse = iota
	hang
)

func TestMonitorFollowsTheHealthChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var nodes [4]atomic.Int32
		dial := func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			behaviour := nodes[to.Addr().As4()[3]].Load()
			if behaviour == refuse || to.Port() != 10256 {
				return nil, net.ErrClosed
			}
			ours, theirs := net.Pipe()
			go func() {
				if r, err := http.ReadRequest(bufio.NewReader(theirs)); err == nil && r.URL.Path == "/healthz" && behaviour != hang {
					_, _ = fmt.Fprintf(theirs, "HTTP/1.1 %d Status\r\nContent-Length: 0\r\n\r\n", behaviour)
				}
			}()
			return ours, nil
		}
		r, s := newRig(t, balancer.Config{}), service(1, 2, 3)
		after := func(wait time.Duration, want ...int) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			if got := r.Serving("dns"); !slices.EqualFunc(got, want, func(m balancer.MAC, node int) bool { return m == mac(node) }) {
				t.Fatalf("%v serve, want nodes %v", got, want)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- r.Monitor(ctx, balancer.Monitoring{Dial: dial}) }()

		nodes[1].Store(http.StatusOK)
		nodes[2].Store(http.StatusOK)
		s.Health = balancer.HealthCheck{Port: 10256, Path: "/healthz"}
		r.must(r.Put(s))
		after(0, 1, 2)
		for _, fault := range []int32{http.StatusServiceUnavailable, refuse, hang} {
			nodes[2].Store(fault)
			after(8*time.Second, 1, 2) // two failures
			after(4*time.Second, 1)
			nodes[2].Store(http.StatusOK)
			after(3*time.Second, 1, 2)
		}
		nodes[3].Store(hang)
		s.Health.Path = "" // now a connection is enough
		r.must(r.Put(s))
		after(0, 1, 2, 3)
		stop()
		r.must(<-done)
	})
}
