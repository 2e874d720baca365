package netns

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// stopGrace is how long a target may take to stop before it is killed.
	stopGrace = 5 * time.Second
	// lastWords is how much of its output a message quotes.
	lastWords = 400
)

// target is one process of the target.
type target struct {
	*sandbox.Process
	output sandbox.Log
	// record is its index in the history, and asked means that it was told to stop. The world's mutex guards both.
	record int
	asked  bool
	// starved is how much of its waiting has been counted.
	starved time.Duration
}

// launch starts a command of the node's build inside the node.
func (n *node) launch(command []string, extra map[string]string, output io.Writer) (*sandbox.Process, error) {
	variables := maps.Clone(n.variables)
	maps.Copy(variables, extra)
	for _, pair := range n.build.Env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = runner.Expand(value, variables)
	}
	c := sandbox.Command{Dir: cmp.Or(n.build.Dir, n.machine.State), Output: output}
	for name, value := range variables {
		c.Env = append(c.Env, name+"="+value)
	}
	for _, arg := range command {
		c.Args = append(c.Args, runner.Expand(arg, variables))
	}
	if c.Path = sandbox.Self; !runner.IsRole(c.Args[0]) {
		var err error
		if c.Path, err = runner.LookPath(c.Args[0], variables["PATH"]); err != nil {
			return nil, &exec.Error{Name: c.Args[0], Err: err}
		}
	}
	return n.machine.Start(c)
}

func (w *world) Start(name, build string) error {
	n := w.nodes[name]
	n.build = w.job.Builds[build]
	for file, text := range n.build.Files {
		if err := os.WriteFile(filepath.Join(n.variables["FILES"], file), []byte(runner.Expand(text, n.variables)), 0o644); err != nil {
			return err
		}
	}
	for _, object := range n.build.Objects {
		if _, err := w.api.Apply([]byte(runner.Expand(string(object), n.variables))); err != nil {
			return fmt.Errorf("an object of %s: %w", n.build.Name, err)
		}
	}
	t, start := &target{}, w.Now()
	w.note(n, "start "+n.build.Name)
	n.contacted.Store(false)
	var err error
	if t.Process, err = n.launch(n.build.Command, nil, io.MultiWriter(&n.log, &t.output)); err != nil {
		return err
	}
	w.mu.Lock()
	n.target, t.record = t, len(w.recorded.Processes)
	w.recorded.Processes = append(w.recorded.Processes, history.Process{Node: name, Build: n.build.Name, Start: start, End: history.Never})
	w.mu.Unlock()
	go w.mourn(t)
	if len(n.build.ReadyCommand) > 0 || n.build.ReadyURL != "" {
		return nil // its pods are attached once it is ready
	}
	n.ready = true
	return w.attachPods(n)
}

// mourn records how the process ends.
func (w *world) mourn(t *target) {
	how := "exit status 0"
	if err := t.Wait(); err != nil {
		how = err.Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &w.recorded.Processes[t.record]
	if p.End = w.Now(); t.asked {
		return
	}
	p.Exit = "ended unasked, with " + how
	if words := t.output.Tail(lastWords); words != "" {
		p.Exit += ": " + words
	}
}

func (w *world) Stop(name string, kill bool) error {
	n, signal := w.nodes[name], syscall.SIGKILL
	if !kill {
		signal = unix.SignalNum(cmp.Or(n.build.StopSignal, "SIGTERM"))
	}
	w.mu.Lock()
	n.target.asked = true
	w.mu.Unlock()
	w.note(n, "stop with "+unix.SignalName(signal))
	n.target.Stop(signal, stopGrace)
	n.ready = false
	return nil
}

// Starved adds up, between calls, the longest wait of any node's target.
func (w *world) Starved() time.Duration {
	var longest time.Duration
	for _, n := range w.nodes {
		if t := n.target; t != nil {
			total := max(t.Starved(), t.starved)
			longest, t.starved = max(longest, total-t.starved), total
		}
	}
	w.starved += longest
	return w.starved
}

// note puts a line of the testbed's into the node's log.
func (w *world) note(n *node, text string) {
	_, _ = fmt.Fprintf(&n.log, "--- %.3fs: %s\n", w.Now().Seconds(), text)
}
