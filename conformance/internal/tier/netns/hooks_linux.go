package netns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/topology/sandbox"
)

// hookTimeout bounds every command but the target's own.
const hookTimeout = 30 * time.Second

// beginHook starts a command inside the node, and returns a function that waits for its output.
func (n *node) beginHook(command []string, extra map[string]string) func() (string, error) {
	var output sandbox.Log
	p, err := n.launch(command, extra, &output)
	if err != nil {
		return func() (string, error) { return "", fmt.Errorf("%w: %w", runner.ErrHook, err) }
	}
	ctx, cancel := awake.WithTimeout(context.Background(), hookTimeout)
	unwatch := context.AfterFunc(ctx, func() { p.Stop(syscall.SIGKILL, 0) })
	return func() (string, error) {
		defer cancel()
		err := p.Wait()
		if !unwatch() && err != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, output.Tail(lastWords))
		}
		return output.String(), err
	}
}

// loggedHook runs a command whose output belongs in the node's log.
func (w *world) loggedHook(n *node, what string, command []string, extra map[string]string) error {
	if len(command) == 0 {
		return nil
	}
	w.note(n, what)
	output, err := n.beginHook(command, extra)()
	_, _ = n.log.Write([]byte(output))
	if err != nil {
		return fmt.Errorf("on node %s, cannot %s: %w", n.Name, what, asHookError(err))
	}
	return nil
}

func asHookError(err error) error {
	if errors.Is(err, runner.ErrHook) {
		return err
	}
	return fmt.Errorf("%w: %w", runner.ErrHook, err)
}

// attachPods tells a ready target of the pods that it has not been told of, as a container runtime would.
func (w *world) attachPods(n *node) error {
	for n.ready && len(n.unattached) > 0 {
		pod := n.unattached[0]
		n.unattached = n.unattached[1:]
		if pod.gone || pod.spec.HostNetwork {
			continue
		}
		err := w.loggedHook(n, "attach pod "+pod.Name, n.build.PodAttached, map[string]string{
			"POD_NAME": pod.Name, "POD_IP": pod.Addrs[0].String(), "POD_IPS": objects.Join(pod.Addrs), "POD_DEVICE": pod.net.Peer.Attrs().Name,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *world) BeforeDowngrade(name string) error {
	n := w.nodes[name]
	return w.loggedHook(n, "prepare the downgrade", n.build.BeforeDowngrade, nil)
}

func (w *world) Inspect(name, query string) (string, error) {
	n := w.nodes[name]
	if len(n.build.Inspect[query]) == 0 {
		return "", fmt.Errorf("%s has no such hook", n.build.Name)
	}
	return n.beginHook(n.build.Inspect[query], nil)()
}

func (w *world) Ready(name string) (err error) {
	n := w.nodes[name]
	if n.build.ReadyURL != "" {
		err = w.get(n, runner.Expand(n.build.ReadyURL, n.variables))
	}
	if err == nil && len(n.build.ReadyCommand) > 0 {
		_, err = n.beginHook(n.build.ReadyCommand, nil)()
	}
	n.ready = err == nil
	if err != nil {
		return err
	}
	return w.attachPods(n)
}

// get requests a URL from inside the node.
func (w *world) get(n *node, url string) error {
	ctx, cancel := awake.WithTimeout(context.Background(), time.Second)
	defer cancel()
	dial := func(_ context.Context, network, address string) (conn net.Conn, err error) {
		err = w.network.In(n.net, func() error {
			// Without a fallback, the dialer stays on this thread.
			conn, err = (&net.Dialer{FallbackDelay: -1}).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
