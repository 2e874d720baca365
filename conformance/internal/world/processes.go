package world

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/sandbox"
)

// processes starts and stops the target's programs, runs their hooks, and records each start.
type processes struct {
	clock   Clock
	hosts   *hosts
	byName  map[string]*process
	records []history.Process
}

// process is the place of one program, on a node or beside the nodes.
type process struct {
	Process
	name  string
	build runner.Build
	log   *sandbox.Log
	// record is the index of its last start.
	record         int
	running, ready bool
	// unattached are the node's pods for which the PodAttached hook has not run.
	unattached []*pod

	// A controller that flows may reach has a network, which is routed by way of the node via.
	network Network
	via     string
	addrs   []netip.Addr
}

func (ps *processes) addOnNode(n Node, name string) (err error) {
	p := &process{name: name, log: &sandbox.Log{}}
	ps.byName[name] = p
	p.Process, err = n.AddProcess(name, p.log)
	return err
}

// addController takes an empty via for a controller that no flow reaches.
func (ps *processes) addController(s Substrate, name, via string) error {
	p := &process{name: name, log: &sandbox.Log{}, via: via}
	controller, err := s.AddController(name, p.log)
	if err != nil {
		return err
	}
	ps.byName[name], p.Process = p, controller
	if via != "" {
		p.network, ps.hosts.probed[name] = controller, controller
		ps.recordAddrs(p)
	}
	return nil
}

func (ps *processes) recordAddrs(p *process) {
	if p.network != nil && !slices.Equal(p.addrs, p.network.Addrs()) {
		p.addrs = p.network.Addrs()
		ps.hosts.record(history.Host{Name: p.name, Kind: history.Outside, Node: p.via, Addrs: p.addrs})
	}
}

func (ps *processes) gate(name string) Gate { return ps.byName[name].Gate() }

// note puts a line of the testbed's into the log.
func (ps *processes) note(p *process, text string) {
	_, _ = fmt.Fprintf(p.log, "--- %.6fs: %s\n", ps.clock.Now().Seconds(), text)
}

func (ps *processes) start(p *process, build runner.Build) error {
	at := ps.clock.Now()
	ps.note(p, "start "+build.Name)
	p.build = build
	if err := p.Start(build); err != nil {
		return err
	}
	p.running, p.record = true, len(ps.records)
	ps.records = append(ps.records, history.Process{Node: p.name, Build: build.Name, Start: at, End: history.Never})
	ps.recordAddrs(p)
	p.ready = len(build.ReadyCommand) == 0 && build.ReadyURL == ""
	return ps.attachPods(p)
}

func (ps *processes) stop(p *process, kill bool) error {
	ps.recordExit(p)
	if kill {
		ps.note(p, "kill")
	} else {
		ps.note(p, "stop")
	}
	err := p.Stop(kill)
	record := &ps.records[p.record]
	p.running, p.ready, record.End = false, false, min(record.End, ps.clock.Now())
	return err
}

func (ps *processes) recordExit(p *process) {
	if !p.running {
		return
	}
	exit := p.Exited()
	if exit == nil {
		return
	}
	record := &ps.records[p.record]
	p.running, p.ready, record.End = false, false, exit.At
	if exit.Status != "" {
		record.Exit = "exited with " + exit.Status
	}
	if exit.Status != "" && exit.Output != "" {
		record.Exit += ": " + exit.Output
	}
}

// record leaves alone what the history has as ended, since the runner may have given up on it.
func (ps *processes) record(h *history.History) {
	for _, p := range ps.byName {
		ps.recordExit(p)
	}
	for i, p := range ps.records {
		if i == len(h.Processes) {
			h.Processes = append(h.Processes, p)
		} else if h.Processes[i].End == history.Never {
			h.Processes[i] = p
		}
	}
}

// interrupt takes the actions of the step that the interruption is in.
func (ps *processes) interrupt(in *timeline.Interrupt, step []timeline.Action) error {
	p, able := ps.byName[in.Node].Process.(Interruptible)
	if !able {
		return fmt.Errorf("the tier cannot interrupt the target on %s", in.Node)
	}
	stops := 0
	for _, a := range step[slices.IndexFunc(step, func(a timeline.Action) bool { return a.Interrupt == in }):] {
		if a.Stop != nil && a.Stop.Node == in.Node {
			stops++
		}
	}
	p.Interrupt(in.Write, in.Fail, stops)
	return nil
}

func (ps *processes) podStarted(started *pod) error {
	p := ps.byName[started.spec.Node]
	p.unattached = append(p.unattached, started)
	return ps.attachPods(p)
}

// attachPods tells a ready program of the pods that it has not been told of, as a container runtime would.
func (ps *processes) attachPods(p *process) error {
	for p.ready && len(p.unattached) > 0 {
		next := p.unattached[0]
		p.unattached = p.unattached[1:]
		if next.removed || next.spec.HostNetwork {
			continue
		}
		err := ps.hook(p, "attach pod "+next.spec.Name, p.build.PodAttached, map[string]string{
			"POD_NAME": next.spec.Name, "POD_IP": next.Addrs()[0].String(), "POD_IPS": objects.Join(next.Addrs()), "POD_DEVICE": next.Device(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hook runs a command, if there is one, whose output belongs in the log.
func (ps *processes) hook(p *process, purpose string, command []string, variables map[string]string) error {
	if len(command) == 0 {
		return nil
	}
	ps.note(p, purpose)
	output, err := p.Exec(command, variables)
	_, _ = p.log.Write([]byte(output))
	if err != nil {
		return fmt.Errorf("on node %s, the hook to %s failed: %w", p.name, purpose, err)
	}
	return nil
}

func (ps *processes) logs() runner.Files {
	files := runner.Files{}
	for _, name := range slices.Sorted(maps.Keys(ps.byName)) {
		ps.recordExit(ps.byName[name]) // a tier may read the output only then
		files["target-"+name+".log"] = []byte(ps.byName[name].log.String())
	}
	return files
}

// Start implements runner.World.
func (w *World) Start(name, build string) error {
	if err := w.settle(); err != nil {
		return err
	}
	return w.processes.start(w.processes.byName[name], w.job.Builds[build])
}

// Stop implements runner.World.
func (w *World) Stop(name string, kill bool) error {
	if err := w.settle(); err != nil {
		return err
	}
	return w.processes.stop(w.processes.byName[name], kill)
}

// BeforeDowngrade implements runner.World.
func (w *World) BeforeDowngrade(name string) error {
	p := w.processes.byName[name]
	return w.processes.hook(p, "prepare the downgrade", p.build.BeforeDowngrade, nil)
}

// Contacted implements runner.World.
func (w *World) Contacted(name string) bool {
	return w.processes.byName[name].Contacted() && (name != history.CloudHost || w.cloud.ControllerAtWork())
}

// Ready implements runner.World.
func (w *World) Ready(name string) error {
	p := w.processes.byName[name]
	err := p.Ready()
	p.ready = err == nil
	if err != nil {
		return err
	}
	return w.processes.attachPods(p)
}

// Inspect implements runner.World.
func (w *World) Inspect(name, query string) (string, error) {
	p := w.processes.byName[name]
	if len(p.build.Inspect[query]) == 0 {
		return "", fmt.Errorf("%s has no such hook", p.build.Name)
	}
	return p.Exec(p.build.Inspect[query], nil)
}
