package scale

import (
	"cmp"
	"context"
	"os"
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

// Run returns the samples in the order of the proxies.
func (e Experiment) Run(ctx context.Context) (all []Samples, err error) {
	child, err := sandbox.Spawn(ctx, labRole)
	if err != nil {
		return nil, err
	}
	if err = child.Send(e); err == nil {
		err = child.Receive(&all)
	}
	return all, cmp.Or(child.Close(), err)
}

func serve(box *sandbox.Box) error {
	var e Experiment
	if err := box.Receive(&e); err != nil {
		return err
	}
	l, err := newLab(box, e)
	if err != nil {
		return err
	}
	all, nodes := make([]Samples, len(e.Proxies)), make([]*node, len(e.Proxies))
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

func (n *node) round(into *Samples) error {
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
	// The restart comes before the changes, while its backend is still new to the proxy. A return to an old one is a test
	// of correctness, which kube-proxy's nftables mode fails.
	first, restarted := n.process.Usage(), n.process.Usage()
	if n.Thorough {
		gap, err := n.restart()
		if err != nil {
			return err
		}
		into.Gap, restarted = append(into.Gap, gap), n.process.Usage()
	}
	for range n.Changes {
		time.Sleep(cmp.Or(n.proxy.Rest, n.Rest))
		took, err := n.change()
		if err != nil {
			return err
		}
		into.Change = append(into.Change, took)
	}
	time.Sleep(cmp.Or(n.proxy.Rest, n.Rest))
	used, err := usageOn(n.name)
	tree := n.process.Usage()
	used.TreeCPU, used.TreePeak = first.CPU+tree.CPU-restarted.CPU, float64(max(first.PeakMemory, tree.PeakMemory))
	if into.Usage = append(into.Usage, used); err != nil || !n.Thorough {
		return n.explain(err)
	}
	speed, err := n.transfer()
	into.Throughput = append(into.Throughput, speed)
	return err
}
