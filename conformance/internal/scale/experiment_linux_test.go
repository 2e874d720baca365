package scale

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/throughline/throughline/topology/sandbox"
)

const (
	labRole = "throughline:scale"
	// batch is how many connections a proxy gets before it is the next one's turn.
	batch = 50
)

func init() {
	if os.Args[0] == labRole {
		sandbox.Serve(serve)
	}
}

// experiment is what one sandbox measures. Only one proxy runs at a time, and they take turns.
type experiment struct {
	Proxies []proxy
	// In each of the Rounds, each proxy starts on a fresh node and follows so many Changes, with a Rest before each.
	Rounds, Changes int
	Rest            time.Duration
	// Batches of connections then go through the rules or programs that each one left on its last node.
	Batches int
	// Direct makes them batches of packets that go straight to a pod.
	Direct   bool
	Patience time.Duration
	// Stopped ends each proxy before the changes, which it then cannot follow.
	Stopped bool
}

// samples are one proxy's.
type samples struct {
	// Connect has the times of the batches.
	Cold, Change, Connect []time.Duration
	// Usage is taken at the end of each round.
	Usage []usage
}

// run returns the samples in the order of the proxies.
func (e experiment) run(tb testing.TB) (all []samples, err error) {
	child, err := sandbox.Spawn(tb.Context(), labRole)
	if err != nil {
		return nil, err
	}
	if err = child.Send(e); err == nil {
		err = child.Receive(&all)
	}
	return all, cmp.Or(child.Close(), err)
}

func serve(box *sandbox.Box) error {
	var e experiment
	if err := box.Receive(&e); err != nil {
		return err
	}
	l, err := newLab(box, e)
	if err != nil {
		return err
	}
	all, nodes := make([]samples, len(e.Proxies)), make([]*node, len(e.Proxies))
	for range e.Rounds {
		for i, p := range e.Proxies {
			if nodes[i], err = l.addNode(p); err != nil {
				return err
			}
			if err := nodes[i].round(&all[i]); err != nil {
				return err
			}
		}
	}
	for turn := range e.Batches {
		for i, n := range nodes {
			measure := n.connect
			if e.Direct {
				measure = n.exchange
			}
			times, err := measure(batch, turn)
			if err != nil {
				return err
			}
			all[i].Connect = append(all[i].Connect, times...)
		}
	}
	return box.Send(all)
}

func (n *node) round(into *samples) error {
	cold, err := n.start()
	if err == nil && n.proxy.Again {
		n.stop()
		if err = n.cluster.change(); err == nil {
			cold, err = n.start()
		}
	}
	if err != nil {
		return err
	}
	defer n.stop()
	into.Cold = append(into.Cold, cold)
	// A proxy that served the last Service before the others would gain nothing.
	if _, err := n.connect(batch, 0); err != nil {
		return err
	}
	if n.Stopped {
		n.stop()
		n.Patience = 100 * time.Millisecond
	}
	for range n.Changes {
		time.Sleep(n.Rest)
		took, err := n.change()
		if err != nil {
			return err
		}
		into.Change = append(into.Change, took)
	}
	time.Sleep(n.Rest)
	used, err := usageOn(n.name)
	into.Usage = append(into.Usage, used)
	return n.explain(err)
}
