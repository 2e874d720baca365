package netns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// firstAPIPort is on each host's loopback device, so that the API stays in reach whatever becomes of the network.
	// Each further process of the host has the next.
	firstAPIPort = 6443
	// securePorts is how far above those the same API speaks TLS.
	securePorts = 100
	// stopGrace is how long a program may take to stop before it is killed.
	stopGrace = 5 * time.Second
)

// process is the tier's world.Process.
type process struct {
	s           *substrate
	namespace   *network.Host
	machine     *sandbox.Machine
	environment environment
	// containers has one for each view of the files that a component has asked for.
	containers map[string]*sandbox.Container
	gate       *kubeapi.Gate
	apiPort    int
	contacted  atomic.Bool
	log        *sandbox.Log

	component runner.Component
	// written has the files of the last start, which the next build may not have.
	written []string
	// started is nil until the first start.
	started *started
}

// started is one start of a program.
type started struct {
	*sandbox.Process
	exit atomic.Pointer[world.Exit]
	// starved is how much of its waiting for a processor has been counted.
	starved time.Duration
}

// addProcess takes the variables that not every process has.
func (s *substrate) addProcess(ns *network.Host, machine *sandbox.Machine, slot string, log *sandbox.Log, further map[string]string) (*process, error) {
	dir, port := filepath.Join(machine.Dir, slot), firstAPIPort
	for _, other := range s.processes {
		if other.namespace == ns {
			port++
		}
	}
	variables := map[string]string{
		"KUBECONFIG": filepath.Join(dir, "kubeconfig"), "FILES": filepath.Join(dir, "files"), "CLUSTER_CIDR": objects.Join(network.Pods[:s.network.Families]),
		"NODE_IP": ns.Addrs[0].String(), "NODE_IPS": objects.Join(ns.Addrs), "PATH": runner.Path(),
		"STATE_DIR": machine.State, "HOME": machine.State, "BPFFS": machine.BPFFS, "CGROUP_ROOT": machine.Cgroup,
	}
	maps.Copy(variables, further)
	p := &process{s: s, namespace: ns, machine: machine, apiPort: port, containers: map[string]*sandbox.Container{}, environment: environment{container: &machine.Container, variables: variables, dir: machine.State}, gate: kubeapi.NewGate(s.api), log: log}
	s.processes = append(s.processes, p)
	url, err := s.serve(ns, fmt.Sprint("127.0.0.1:", port), p)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(variables["FILES"], 0o755); err != nil {
		return nil, err
	}
	return p, os.WriteFile(variables["KUBECONFIG"], kubeapi.Kubeconfig(url), 0o600)
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.contacted.Store(true)
	p.gate.ServeHTTP(w, r)
}

func (p *process) Usage() (cpu time.Duration, peakMemory int64) {
	usage := p.started.Usage()
	return usage.CPU, usage.PeakMemory
}

func (p *process) Gate() world.Gate    { return p.gate }
func (p *process) Contacted() bool     { return p.contacted.Load() }
func (p *process) Exited() *world.Exit { return p.started.exit.Load() }

func (p *process) Start(_ string, c runner.Component) error {
	p.component = c
	if err := p.prepare(); err != nil {
		return err
	}
	p.contacted.Store(false)
	var output sandbox.Log
	running, err := p.environment.of(c, nil).start(c.Command, sandbox.Command{Output: io.MultiWriter(p.log, &output)})
	if err != nil {
		return err
	}
	this := &started{Process: running}
	p.started = this
	go func() {
		status := "exit status 0"
		if err := running.Wait(); err != nil {
			status = err.Error()
		}
		this.exit.Store(&world.Exit{At: p.s.Now(), Status: status, Output: output.Tail(quotedOutput)})
	}()
	return nil
}

// prepare writes the component's files, applies its objects, and sets up its view of the files.
func (p *process) prepare() error {
	variables := p.environment.variables
	for _, path := range p.written {
		_ = os.Remove(path) // the program may have done so
	}
	p.written = nil
	for file, text := range p.component.Files {
		path := filepath.Join(variables["FILES"], file)
		p.written = append(p.written, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(runner.Expand(text, variables)), 0o644)); err != nil {
			return err
		}
	}
	for _, object := range p.component.Objects {
		if _, err := p.s.api.Apply([]byte(runner.Expand(string(object), variables))); err != nil {
			return fmt.Errorf("an object of %s: %w", p.component.Build, err)
		}
	}
	if !p.component.Native && variables[servicePort] == "" {
		if err := p.configureInCluster(); err != nil {
			return err
		}
	}
	view := sandbox.View{Root: p.component.Root}
	for _, m := range p.component.Mounts {
		view.Mounts = append(view.Mounts, sandbox.Mount{Source: runner.Expand(m.Source, variables), Target: m.Target})
	}
	key := fmt.Sprintf("%q", view)
	if p.containers[key] == nil {
		container, err := p.machine.NewContainer(view)
		if err != nil {
			return fmt.Errorf("the files of %s: %w", p.component.Build, err)
		}
		p.containers[key] = container
	}
	p.environment.container = p.containers[key]
	return nil
}

func (p *process) Stop(kill bool) error {
	signal := syscall.SIGKILL
	if !kill {
		signal = unix.SignalNum(cmp.Or(p.component.StopSignal, "SIGTERM"))
	}
	p.started.Stop(signal, stopGrace)
	return nil
}

func (p *process) Exec(command []string, variables map[string]string) (string, error) {
	return p.environment.of(p.component, variables).run(command)
}

func (p *process) Ready() (err error) {
	if p.component.ReadyURL != "" {
		err = p.get(runner.Expand(p.component.ReadyURL, p.environment.variables))
	}
	if err == nil && len(p.component.ReadyCommand) > 0 {
		_, err = p.Exec(p.component.ReadyCommand, nil)
	}
	return err
}

// get requests a URL from inside the process's network namespace.
func (p *process) get(url string) error {
	ctx, cancel := awake.WithTimeout(context.Background(), time.Second)
	defer cancel()
	dial := func(_ context.Context, network, address string) (conn net.Conn, err error) {
		err = p.s.network.In(p.namespace, func() error {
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

// newlyStarved is how long the program has waited for a processor since the last call.
func (p *process) newlyStarved() time.Duration {
	if p.started == nil {
		return 0
	}
	before := p.started.starved
	p.started.starved = max(p.started.Starved(), before)
	return p.started.starved - before
}
