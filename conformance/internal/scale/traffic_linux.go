package scale

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/network"
)

const (
	backendPort = 8080
	// nobody is the backend of a connection that did not open.
	nobody = -1
	// A probe waits for a fiftieth of the time that has passed, which bounds both its cost and its error.
	resolution = 50
	// The shortest waits are far below what any proxy takes.
	startWait, changeWait = time.Millisecond, 50 * time.Microsecond
)

// backend is a pod with a listening socket. Whoever connects also accepts, so no scheduler comes between.
type backend struct {
	addr     netip.Addr
	listener int
}

// backends are on a node that has no proxy.
type backends []backend

func newBackends(n *network.Network) (all backends, err error) {
	node, err := n.AddNode()
	if err != nil {
		return nil, err
	}
	for range 2 {
		pod, err := n.AddPod(node, network.PodOptions{})
		if err != nil {
			return nil, err
		}
		b := backend{addr: pod.Addrs[0]}
		if err := n.In(pod, b.listen); err != nil {
			return nil, err
		}
		all = append(all, b)
	}
	return all, nil
}

func socket() (int, error) {
	return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func (b *backend) listen() (err error) {
	if b.listener, err = socket(); err != nil {
		return err
	}
	return errors.Join(unix.Bind(b.listener, &unix.SockaddrInet4{Port: backendPort}), unix.Listen(b.listener, unix.SOMAXCONN))
}

// poll reports whether any of the events came in time.
func poll(fds []unix.PollFd, wait time.Duration) bool {
	for deadline := time.Now().Add(wait); ; {
		n, err := unix.Ppoll(fds, new(unix.NsecToTimespec(max(time.Until(deadline), 0).Nanoseconds())), nil)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// connect opens a connection from the calling thread's namespace, and resets it. It returns
// the backend that accepted it and the time that the handshake took.
func (all backends) connect(to netip.AddrPort, wait time.Duration) (int, time.Duration, error) {
	fd, err := socket()
	if err != nil {
		return nobody, 0, err
	}
	defer func() { _ = reset(fd) }()
	events, start := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, time.Now()
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}); !errors.Is(err, unix.EINPROGRESS) {
		return nobody, 0, fmt.Errorf("connect to %s: %w", to, err)
	}
	if !poll(events, wait) || events[0].Revents != unix.POLLOUT {
		return nobody, 0, nil
	}
	took := time.Since(start)
	// A proxy may change the source port, so only what is sent tells this connection from those that were given up.
	mark := fmt.Append(nil, start.UnixNano())
	if _, err := unix.Write(fd, mark); err != nil {
		return nobody, 0, nil // it was reset, so it did not work
	}
	who, err := all.accept(mark, wait)
	return who, took, err
}

// accept finds who got the mark, and resets every connection that it meets.
func (all backends) accept(mark []byte, wait time.Duration) (int, error) {
	events := all.listeners()
	for got := make([]byte, len(mark)); poll(events, wait); {
		i := slices.IndexFunc(events, func(e unix.PollFd) bool { return e.Revents != 0 })
		fd, _, err := unix.Accept4(all[i].listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			return nobody, fmt.Errorf("accept: %w", err)
		}
		clear(got)
		if poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, wait) {
			_, _ = unix.Read(fd, got) // a failure leaves no mark
		}
		if err := reset(fd); err != nil || bytes.Equal(got, mark) {
			return i, err
		}
	}
	return nobody, nil
}

// reset closes a connection so that no socket stays behind.
func reset(fd int) error {
	return errors.Join(unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}), unix.Close(fd))
}

// await connects again and again, and returns how long after since the wanted backend first accepted.
func (all backends) await(to netip.AddrPort, want int, since time.Time, shortestWait, patience time.Duration) (time.Duration, error) {
	for {
		wait, start := max(time.Since(since)/resolution, shortestWait), time.Now()
		got, _, err := all.connect(to, wait)
		passed := time.Since(since)
		switch {
		case err != nil || got == want:
			return passed, err
		case passed > patience:
			return 0, fmt.Errorf("traffic to %s did not reach %s within %s", to, all[want].addr, patience)
		}
		poll(nil, wait-time.Since(start))
	}
}

// exchange connects to the backend's own address, and sends a byte there and back so many times. It returns half of each round trip.
func (b backend) exchange(count int, wait time.Duration) (times []time.Duration, err error) {
	client, err := socket()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reset(client) }()
	readable := func(fd int) bool { return poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, wait) }
	if err := unix.Connect(client, &unix.SockaddrInet4{Addr: b.addr.As4(), Port: backendPort}); !errors.Is(err, unix.EINPROGRESS) || !readable(b.listener) {
		return nil, fmt.Errorf("connect to %s: %w", b.addr, err)
	}
	server, _, err := unix.Accept4(b.listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("accept: %w", err)
	}
	defer func() { _ = reset(server) }()
	for data := make([]byte, 1); len(times) < count; {
		start := time.Now()
		for _, way := range [][2]int{{client, server}, {server, client}} {
			if _, err := unix.Write(way[0], data); err != nil || !readable(way[1]) {
				return nil, errors.Join(fmt.Errorf("a packet to or from %s was lost", b.addr), err)
			}
			if _, err := unix.Read(way[1], data); err != nil {
				return nil, err
			}
		}
		times = append(times, time.Since(start)/2)
	}
	return times, nil
}

// longestGap connects every millisecond until the wanted backend accepts, and returns the longest time for which every connection failed.
func (all backends) longestGap(to netip.AddrPort, want int, patience time.Duration) (longest time.Duration, err error) {
	const pace, wait = time.Millisecond, 10 * time.Millisecond
	var failingSince time.Time
	for began := time.Now(); time.Since(began) < patience; poll(nil, pace) {
		start := time.Now()
		got, _, err := all.connect(to, wait)
		switch {
		case err != nil:
			return 0, err
		case got == nobody && failingSince.IsZero():
			failingSince = start
		case got != nobody && !failingSince.IsZero():
			longest, failingSince = max(longest, start.Sub(failingSince)), time.Time{}
		}
		if got == want {
			return longest, nil
		}
	}
	return 0, fmt.Errorf("after a restart, traffic to %s did not reach %s within %s", to, all[want].addr, patience)
}

// transfer sends through one connection for a moment, and returns the bytes that arrived in a second.
func (all backends) transfer(to netip.AddrPort, wait time.Duration) (float64, error) {
	const length = 200 * time.Millisecond
	if _, err := all.accept([]byte("none"), 0); err != nil { // so that the next to be accepted is this one
		return 0, err
	}
	client, err := socket()
	if err != nil {
		return 0, err
	}
	defer func() { _ = reset(client) }()
	events := all.listeners()
	if err := unix.Connect(client, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}); !errors.Is(err, unix.EINPROGRESS) || !poll(events, wait) {
		return 0, fmt.Errorf("connect to %s: %w", to, err)
	}
	server, _, err := unix.Accept4(all[slices.IndexFunc(events, func(e unix.PollFd) bool { return e.Revents != 0 })].listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if err != nil {
		return 0, fmt.Errorf("accept: %w", err)
	}
	defer func() { _ = reset(server) }()
	data, arrived, start := make([]byte, 256<<10), 0, time.Now()
	for time.Since(start) < length {
		_, writeErr := unix.Write(client, data)
		n, readErr := unix.Read(server, data)
		for _, err := range []error{writeErr, readErr} {
			if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
				return 0, fmt.Errorf("transfer to %s: %w", to, err)
			}
		}
		arrived += max(n, 0)
	}
	return float64(arrived) / time.Since(start).Seconds(), nil
}

func (all backends) listeners() (events []unix.PollFd) {
	for _, b := range all {
		events = append(events, unix.PollFd{Fd: int32(b.listener), Events: unix.POLLIN})
	}
	return events
}
