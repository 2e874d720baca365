package scale

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"time"

	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const apiAddress = "127.0.0.1:6443"

// lab is the inside of the sandbox.
type lab struct {
	Experiment
	box      *sandbox.Box
	network  *network.Network
	backends backends
	// clusters are by number of Services.
	clusters map[int]*cluster
	nodes    int
}

// node is a fresh node with one pod, the client, and a proxy.
type node struct {
	*lab
	proxy     Proxy
	cluster   *cluster
	name      string
	host, pod *network.Host
	machine   *sandbox.Machine
	container *sandbox.Container
	command   sandbox.Command
	process   *sandbox.Process
	log       sandbox.Log
}

func newLab(box *sandbox.Box, e Experiment) (l *lab, err error) {
	l = &lab{Experiment: e, box: box, clusters: map[int]*cluster{}}
	if l.network, err = network.New(false); err != nil {
		return nil, err
	}
	if l.backends, err = newBackends(l.network); err != nil {
		return nil, err
	}
	for _, p := range e.Proxies {
		if l.clusters[p.Services] == nil {
			if l.clusters[p.Services], err = newCluster(p.Services-e.Loaded, l.backends); err != nil {
				return nil, err
			}
			if err := l.clusters[p.Services].applyAll(e.Load); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

func (l *lab) addNode(p Proxy) (*node, error) {
	l.nodes++
	n := &node{lab: l, proxy: p, cluster: l.clusters[p.Services], name: fmt.Sprint("node-", l.nodes)}
	host, err := l.network.AddNode()
	if err != nil {
		return nil, err
	}
	if n.pod, err = l.network.AddPod(host, network.PodOptions{}); err != nil {
		return nil, err
	}
	if !podRange.Contains(n.pod.Addrs[0]) {
		return nil, fmt.Errorf("%s has no room for the pods of %d nodes", podRange, l.nodes)
	}
	n.host = host
	if n.machine, err = l.box.NewMachine(n.name, host.Enter, n.texts()...); err != nil {
		return nil, err
	}
	return n, errors.Join(n.cluster.register(n.name, host), l.network.In(host, n.serveAPI), n.prepareCommand())
}

func (n *node) serveAPI() error {
	listener, err := net.Listen("tcp4", apiAddress)
	if err == nil {
		server := &http.Server{Handler: n.cluster, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(listener) }() // until the sandbox ends
	}
	return err
}

// time returns how long after the beginning of act the last Service leads to its backend, which it must not before.
func (n *node) time(act func() error, want int, shortestWait time.Duration) (took time.Duration, err error) {
	to := n.cluster.frontend(n.cluster.last())
	err = n.asClient(func() error {
		if got, _, err := n.backends.connect(to, time.Millisecond); err != nil || got == want {
			return errors.Join(errors.New("cannot see traffic fail beforehand"), err)
		}
		start := time.Now()
		if err := act(); err != nil {
			return err
		}
		took, err = n.backends.await(to, want, start, shortestWait, n.Patience)
		return err
	})
	return took, n.explain(err)
}

func (n *node) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s at %d Services: %w; it said: %s", n.proxy.Name, n.proxy.Services, err, n.log.Tail(600))
}

// start times a cold sync.
func (n *node) start() (time.Duration, error) {
	runtime.GC() // or the API's garbage would be collected in some proxy's time
	return n.time(func() (err error) {
		n.process, err = n.container.Start(n.command)
		return err
	}, n.cluster.current, startWait)
}

func (n *node) stop() { n.process.Stop(syscall.SIGKILL, 0) }

// change times one change of the last Service's endpoint.
func (n *node) change() (time.Duration, error) {
	return n.time(n.cluster.change, (n.cluster.current+1)%len(n.backends), changeWait)
}

// connect times connections to Services that are spread over the whole table, each of which must work.
func (n *node) connect(count, turn int) (times []time.Duration, err error) {
	const stride = 7919 // a prime, so that it comes to every Service
	err = n.asClient(func() error {
		for i := range count {
			to := n.cluster.frontend((turn*count + i) * stride % len(n.cluster.addrs))
			got, took, err := n.backends.connect(to, n.Patience)
			if got == nobody {
				return errors.Join(fmt.Errorf("no connection to %s", to), err)
			}
			times = append(times, took)
		}
		return nil
	})
	return times, n.explain(err)
}

// exchange times so many packets of one connection that uses no Service.
func (n *node) exchange(count, _ int) (times []time.Duration, err error) {
	err = n.asClient(func() (err error) {
		times, err = n.backends[0].exchange(count, n.Patience)
		return err
	})
	return times, n.explain(err)
}

// asClient runs f in the pod. A proxy that brings its own network plugin serves only pods which that has set up, so its client is the node.
func (n *node) asClient(f func() error) error {
	if n.proxy.Component.CNI == nil {
		return n.network.In(n.pod, f)
	}
	return n.machine.Sockets.Do(func() error {
		if err := n.host.Enter(); err != nil {
			return err
		}
		return f()
	})
}

// transfer returns the bytes a second of one connection to the last Service.
func (n *node) transfer() (speed float64, err error) {
	err = n.asClient(func() (err error) {
		speed, err = n.backends.transfer(n.cluster.frontend(n.cluster.last()), n.Patience)
		return err
	})
	return speed, n.explain(err)
}

// restart returns the longest time without a new connection, from the proxy's stop until the next one has followed a change.
func (n *node) restart() (gap time.Duration, err error) {
	const grace = 5 * time.Second
	to, want := n.cluster.frontend(n.cluster.last()), (n.cluster.current+1)%len(n.backends)
	started := make(chan error, 1)
	go func() {
		n.process.Stop(syscall.SIGTERM, grace)
		err := n.cluster.change()
		if err == nil {
			var next *sandbox.Process
			if next, err = n.container.Start(n.command); err == nil {
				n.process = next
			}
		}
		started <- err
	}()
	err = n.asClient(func() (err error) {
		gap, err = n.backends.longestGap(to, want, n.Patience)
		return err
	})
	return gap, n.explain(errors.Join(<-started, err))
}
