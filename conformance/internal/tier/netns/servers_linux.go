package netns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/realapi"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// APIRole is the argv[0] of a sandbox that runs etcd and kube-apiserver.
	APIRole = runner.RolePrefix + "api"
	// jobsPerServer bounds the memory of an etcd that forgets nothing.
	jobsPerServer = 200
)

// A server is told its number of families, and then given orders. It answers each with nothing, or ends with an error.
type order string

const (
	checkOrder order = "check"
	resetOrder order = "reset"
)

// ServeRealAPI is the main function of [APIRole].
func ServeRealAPI(box *sandbox.Box) error {
	var families int
	if err := box.Receive(&families); err != nil {
		return err
	}
	server, err := realapi.Start(box, network.ClusterIPs[:families])
	for err == nil {
		var next order
		if err := box.Send(nil); err != nil {
			return err
		}
		if err := box.Receive(&next); err != nil {
			return err
		}
		if err = server.Err(); err == nil && next == resetOrder {
			err = server.Reset()
		}
	}
	return err
}

// server is a real API, seen from the caller. It serves one world at a time.
type server struct {
	child *sandbox.Child
	// network is its namespace, by which a world reaches it.
	network        *os.File
	families, jobs int
	close          func() error
}

func startServer(ctx context.Context, families int) (*server, error) {
	child, err := sandbox.Spawn(context.WithoutCancel(ctx), APIRole)
	if err != nil {
		return nil, err
	}
	s := &server{child: child, families: families}
	s.network, err = child.Network()
	s.close = sync.OnceValue(func() error {
		_ = s.network.Close()
		return child.Close()
	})
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, s.ask(ctx, families)
}

// TryRealAPI starts etcd and kube-apiserver, and ends them once they are ready.
func TryRealAPI(ctx context.Context) error {
	s, err := startServer(ctx, 1)
	if err != nil {
		return err
	}
	return s.close()
}

// ask closes a server that fails.
func (s *server) ask(ctx context.Context, request any) error {
	defer context.AfterFunc(ctx, func() { _ = s.close() })()
	err := s.child.Send(request)
	if err == nil {
		err = s.child.Receive(new(any))
	}
	if err != nil {
		return fmt.Errorf("the real API: %w", cmp.Or(s.close(), ctx.Err(), err))
	}
	return nil
}

// servers keeps real APIs between jobs, because one takes longer to start than most jobs take to run.
type servers struct {
	mu   sync.Mutex
	idle []*server
}

// lend returns a server that is as good as fresh.
func (p *servers) lend(ctx context.Context, t *timeline.Timeline) (*server, error) {
	families := 1
	if slices.Contains(t.Needs(), timeline.FeatureIPv6) {
		families = 2
	}
	// One that cannot be reset has been closed, and has harmed no job.
	if s := p.take(families); s != nil && s.ask(ctx, resetOrder) == nil {
		return s, nil
	}
	return startServer(ctx, families)
}

func (p *servers) take(families int) *server {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(s *server) bool { return s.families == families })
	if i < 0 {
		return nil
	}
	s := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return s
}

func (p *servers) giveBack(s *server) error {
	if s.jobs++; s.jobs == jobsPerServer {
		return s.close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	return nil
}

func (p *servers) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		err = errors.Join(err, s.close())
	}
	p.idle = nil
	return err
}
