// Package cni is the chained network plugin that lets a pod start only once the node's programs
// and its network policies are in force, with the agent's side of their exchange, and its installation.
package cni

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/internal/awake"
)

// socket is abstract, and so belongs to the node's network namespace. It needs no folder that plugin and agent share.
const socket = "@throughline-agent"

const (
	// Patience is how long the agent tries to admit a pod before it refuses that.
	Patience = 2 * time.Second
	// Interval spaces those attempts.
	Interval = 2 * time.Millisecond
	// exchangeTimeout also covers an agent that is loading its programs.
	exchangeTimeout = 30 * time.Second
	maxMessage      = 1 << 16
)

// Pod is one whose network is ready, and whose containers have not started.
type Pod struct {
	Namespace, Name string
	// UID is empty if the runtime does not tell it.
	UID   string
	Addrs []netip.Addr
}

type verdict struct{ Refusal string }

// Listen takes the agent's socket. Requests wait there until Serve.
func Listen() (net.Listener, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("%w in this network namespace, or something else has its socket: %w", kernel.ErrAgentRuns, err)
	}
	return listener, nil
}

// Serve answers the plugin until stop is called. It asks admit again and again, until that agrees or patience runs out.
func Serve(listener net.Listener, admit func(context.Context, Pod) error, log *slog.Logger) (stop func()) {
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(Interval)
				continue
			}
			go func() {
				if err := errors.Join(answer(conn, admit), conn.Close()); err != nil {
					log.Warn("a pod may not start", "error", err)
				}
			}()
		}
	}()
	return func() { _ = listener.Close() }
}

func answer(conn net.Conn, admit func(context.Context, Pod) error) error {
	var pod Pod
	if err := trust(conn); err != nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&pod); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	var refusal error
	var v verdict
	if !awake.Poll(ctx, Interval, Patience, func() bool { refusal = admit(ctx, pod); return refusal == nil }) {
		refusal = fmt.Errorf("%s/%s: %w", pod.Namespace, pod.Name, cmp.Or(refusal, ctx.Err()))
		v.Refusal = refusal.Error()
	}
	return errors.Join(refusal, json.NewEncoder(conn).Encode(v))
}

var errNoAgent = errors.New("no agent listens")

// ask returns the agent's refusal, or errNoAgent.
func ask(pod Pod) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoAgent, err)
	}
	defer func() { _ = conn.Close() }()
	if err := trust(conn); err != nil {
		return err
	}
	var v verdict
	if err = json.NewEncoder(conn).Encode(pod); err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxMessage)).Decode(&v)
	}
	if err != nil {
		return fmt.Errorf("ask the agent: %w", err)
	}
	if v.Refusal != "" {
		return errors.New(v.Refusal)
	}
	return nil
}

// trust bounds the exchange, and refuses a peer that is neither root nor of the same user. Anybody on the node's network can reach the socket.
func trust(conn net.Conn) error {
	user, err := peerUser(conn)
	if err == nil && user != 0 && user != os.Geteuid() {
		err = fmt.Errorf("the other end of the socket %s belongs to the user %d", socket, user)
	}
	return errors.Join(err, conn.SetDeadline(time.Now().Add(exchangeTimeout)))
}
