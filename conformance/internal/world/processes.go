package world

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/sandbox"
)

// processes keeps the target's components running, as DaemonSets and Deployments would, and records each start.
type processes struct {
	job   *runner.Job
	clock Clock
	hosts *hosts
	api   objects.API
	// installed has a digest of the manifests of each component that has started.
	installed map[[sha256.Size]byte]bool
	// copyLog is given each log's output as it comes. It may be nil.
	copyLog func(file string, output []byte)

	all     []*process
	records []history.Process
}

// place makes a process for each slot of the job's builds that is, or is not, per node. Host is empty for the latter.
func (ps *processes) place(host string) (placed []*process) {
	for _, build := range slices.Sorted(maps.Keys(ps.job.Builds)) {
		for _, c := range ps.job.Builds[build] {
			if c.PerNode != (host != "") {
				continue
			}
			i := slices.IndexFunc(placed, func(p *process) bool { return p.slot == c.Slot })
			if i < 0 {
				i = len(placed)
				placed = append(placed, ps.newProcess(cmp.Or(host, c.Slot), c))
			}
			placed[i].roles = append(placed[i].roles, c.Roles...)
		}
	}
	ps.all = append(ps.all, placed...)
	return placed
}

func (ps *processes) newProcess(host string, c runner.Component) *process {
	p := &process{clock: ps.clock, host: host, slot: c.Slot, perNode: c.PerNode, component: c, log: &sandbox.Log{}, stoppedBy: map[string]bool{}, held: map[string]bool{}}
	if ps.copyLog != nil {
		p.log.Copy = func(output []byte) { ps.copyLog(logName(p), output) }
	}
	return p
}

func logName(p *process) string { return "target-" + p.name() + ".log" }

func (ps *processes) addOnNode(n Node, name string) (err error) {
	for _, p := range ps.place(name) {
		if p.Process, err = n.AddProcess(p.slot, p.log); err != nil {
			return err
		}
	}
	return nil
}

func (ps *processes) addControllers(s Substrate) error {
	for _, p := range ps.place("") {
		controller, err := s.AddController(p.host, p.log)
		if err != nil {
			return err
		}
		p.Process = controller
		if p.host != history.CloudHost {
			p.network, ps.hosts.probed[p.host] = controller, controller
			ps.recordAddrs(p)
		}
	}
	return nil
}

func (ps *processes) recordAddrs(p *process) {
	if p.network != nil && !slices.Equal(p.addrs, p.network.Addrs()) {
		p.addrs = p.network.Addrs()
		ps.hosts.record(history.Host{Name: p.host, Kind: history.Outside, Node: ps.job.Timeline.Nodes[0], Addrs: p.addrs})
	}
}

func (ps *processes) where(accept func(*process) bool) (found []*process) {
	for _, p := range ps.all {
		if accept(p) {
			found = append(found, p)
		}
	}
	return found
}

func (ps *processes) onNode(node string) []*process {
	return ps.where(func(p *process) bool { return p.perNode && p.host == node })
}

// roleOfHost is empty for a node.
func roleOfHost(host string) timeline.Role {
	for _, role := range timeline.Roles() {
		if role.Host() == host {
			return role
		}
	}
	return ""
}

// of returns the processes that a step on the host applies to. For a role's host, those are the components with that role that
// have one replica or, with none, those on every node. For a node, they are its policy engine if one runs, and else its proxy.
func (ps *processes) of(host string) []*process {
	first := func(p *process) bool { return p.host == host && p.has(timeline.PolicyRole) }
	second := func(p *process) bool { return p.host == host && p.has(timeline.ProxyRole) }
	if role := roleOfHost(host); role != "" {
		first = func(p *process) bool { return !p.perNode && p.has(role) }
		second = func(p *process) bool { return p.has(role) }
	}
	if found := ps.where(first); len(found) > 0 {
		return found
	}
	return ps.where(second)
}

// startedWith returns the processes that a start on the host may bring up. A node brings up all of its
// own, and the cluster's that no role's host stands for, such as an operator.
func (ps *processes) startedWith(host string) []*process {
	if roleOfHost(host) != "" {
		return ps.of(host)
	}
	return ps.where(func(p *process) bool { return p.host == host || !p.perNode && roleOfHost(p.host) == "" })
}

// start takes the build of a node. The components that a role's host stands for have one build.
func (ps *processes) start(host, build string) error {
	isNode := roleOfHost(host) == ""
	swaps := isNode && ps.onNode(host)[0].build != build
	for _, p := range ps.startedWith(host) {
		delete(p.stoppedBy, host)
		switch {
		case swaps:
			p.build = build
		case !isNode && !p.perNode:
			p.build = timeline.To
		}
		if err := ps.reconcile(p); err != nil {
			return err
		}
	}
	return nil
}

// reconcile makes a process that no step has stopped run its build's component.
func (ps *processes) reconcile(p *process) error {
	if len(p.stoppedBy) > 0 {
		return nil
	}
	build := ps.job.Builds[p.build]
	i := slices.IndexFunc(build, func(c runner.Component) bool { return c.Slot == p.slot && c.PerNode == p.perNode })
	if p.active && (i < 0 || !reflect.DeepEqual(build[i], p.component)) {
		if err := ps.halt(p, false); err != nil {
			return err
		}
	}
	if p.active || i < 0 {
		return nil
	}
	p.component, p.active, p.backoff, p.nodeChangedUntil = build[i], true, 0, 0
	if err := ps.install(p.component); err != nil {
		return err
	}
	return ps.launch(p)
}

func (ps *processes) install(c runner.Component) error {
	key := sha256.Sum256(slices.Concat(c.Manifests...))
	if ps.installed[key] {
		return nil
	}
	ps.installed[key] = true
	for _, object := range c.Manifests {
		if _, err := ps.api.Apply(object); err != nil {
			return fmt.Errorf("a manifest of %s: %w", c.Build, err)
		}
	}
	return nil
}

func (ps *processes) launch(p *process) error {
	at, c := ps.clock.Now(), &p.component
	p.note("start " + c.Build)
	if err := p.Start(p.build, *c); err != nil {
		return err
	}
	p.running, p.record = true, len(ps.records)
	ps.records = append(ps.records, history.Process{Node: p.host, Component: c.Name, Build: c.Build, Start: at, End: history.Never})
	ps.recordAddrs(p)
	p.ready = len(c.ReadyCommand) == 0 && c.ReadyURL == ""
	return p.attachPods()
}

func (ps *processes) stop(host string, stopped []*process, kill bool) error {
	for _, p := range stopped {
		p.stoppedBy[host] = true
		if err := ps.halt(p, kill); err != nil {
			return err
		}
	}
	return nil
}

func (ps *processes) halt(p *process, kill bool) error {
	if !p.active {
		return nil
	}
	ps.noticeExit(p)
	if kill {
		p.note("kill")
	} else {
		p.note("stop")
	}
	err := p.Stop(kill)
	record := &ps.records[p.record]
	p.measure(record)
	p.active, p.running, p.ready, record.End = false, false, false, min(record.End, ps.clock.Now())
	return err
}

func (ps *processes) noticeExit(p *process) {
	if !p.running {
		return
	}
	if exit := p.Exited(); exit != nil {
		p.ended(exit, &ps.records[p.record])
	}
}

// restartExited starts the programs again that have exited, and whose back-off is over.
func (ps *processes) restartExited() error {
	for _, p := range ps.all {
		ps.noticeExit(p)
		if p.active && !p.running && p.restartAt <= ps.clock.Now() {
			if err := ps.launch(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// record leaves alone what the runner has given up on.
func (ps *processes) record(h *history.History) {
	for i, p := range ps.records {
		if i == len(h.Processes) {
			h.Processes = append(h.Processes, p)
		} else if h.Processes[i].Reason != history.NotReady {
			h.Processes[i] = p
		}
	}
}

// ready probes the processes in the order of their start deadlines.
func (ps *processes) ready(host string) error {
	deadline := func(p *process) history.Time { return cmp.Or(p.component.StartDeadline, ps.job.Deadline) }
	starting := ps.startedWith(host)
	slices.SortStableFunc(starting, func(a, b *process) int { return cmp.Compare(deadline(a), deadline(b)) })
	for _, p := range starting {
		if !p.active {
			continue
		}
		if err := p.probe(deadline(p)); err != nil {
			return err
		}
	}
	return nil
}

func (ps *processes) nodeChanged(node string) {
	for _, p := range ps.onNode(node) {
		p.nodeChangedUntil = ps.clock.Now() + ps.job.Deadline
	}
}

func (ps *processes) podStarted(started *pod) error {
	for _, p := range ps.onNode(started.spec.Node) {
		p.unattached = append(p.unattached, started)
		if err := p.attachPods(); err != nil {
			return err
		}
	}
	return nil
}

func (ps *processes) hasCNI() bool { return ps.job.Builds[ps.job.First].CNI() != nil }

// withPlugins returns the node's process whose component brings the network plugins, or nil.
func (ps *processes) withPlugins(node string) *process {
	for _, p := range ps.onNode(node) {
		if (p.component.CNI != nil || p.component.Admission != nil && !ps.hasCNI()) && p.build != "" {
			return p
		}
	}
	return nil
}

// pluginsWork reports whether the node's network plugins are installed and, if they have an agent, whether that can answer.
func (ps *processes) pluginsWork(node string) bool {
	p := ps.withPlugins(node)
	return p != nil && (p.component.ReadyURL == "" && len(p.component.ReadyCommand) == 0 || p.ready && p.apiDownUntil != history.Never && !p.held["pods"])
}

// measure completes the records of the processes that still run.
func (ps *processes) measure(h *history.History) {
	for _, p := range ps.all {
		if p.running {
			p.measure(&h.Processes[p.record])
		}
	}
}
