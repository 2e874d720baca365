package world

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// A program that exits is started again at once, and then ever later, as by a kubelet but sooner.
	minBackoff, maxBackoff = 100 * time.Millisecond, time.Second
	// outageEcho is how long after an outage an exit may still be its effect.
	outageEcho = time.Second
)

// process is the place of one slot's components, on a node or beside the nodes.
type process struct {
	Process
	clock      Clock
	host, slot string
	perNode    bool
	// roles has those of the slot's components in every build.
	roles []timeline.Role
	log   *sandbox.Log

	// build is the one that it is to run, or empty before its first start. StoppedBy has the hosts on which steps have stopped it.
	build     string
	stoppedBy map[string]bool
	// component is what it last started, and record the index of that start in the history.
	component runner.Component
	record    int
	// active means that it is to be kept running.
	active, running, ready bool
	// restartAt is when it starts again after an exit, and backoff the wait after the next.
	restartAt history.Time
	backoff   time.Duration
	// An exit before one of these moments has that cause.
	apiDownUntil, nodeChangedUntil history.Time

	// held has the resources whose events are held.
	held map[string]bool

	// unattached are the node's pods for which the PodAttached hook has not run.
	unattached []*pod
	// A component that flows may reach has a network of its own.
	network Network
	addrs   []netip.Addr
}

func (p *process) has(role timeline.Role) bool { return slices.Contains(p.roles, role) }

// name is part of the names of its files.
func (p *process) name() string {
	if !p.perNode || p.slot == string(timeline.ProxyRole) {
		return p.host
	}
	return p.host + "-" + p.slot
}

// note puts a line of the testbed's into the log.
func (p *process) note(text string) {
	_, _ = fmt.Fprintf(p.log, "--- %.6fs: %s\n", p.clock.Now().Seconds(), text)
}

// ended notes an exit in the record of its start, and says when the next start is due.
func (p *process) ended(exit *Exit, record *history.Process) {
	p.running, p.ready, p.restartAt, record.End = false, false, history.Never, exit.At
	p.measure(record)
	if exit.Status == "" {
		return
	}
	p.note(exit.Status)
	record.Exit, record.Reason = "exited with "+exit.Status, exit.Reason
	if exit.Output != "" {
		record.Exit += ": " + exit.Output
	}
	switch {
	case exit.At < p.apiDownUntil:
		record.Reason = history.APIDown
	case exit.At < p.nodeChangedUntil:
		record.Reason = history.NodeChanged
	}
	p.nodeChangedUntil = 0 // the next start knows of the change
	p.restartAt, p.backoff = exit.At+p.backoff, min(max(2*p.backoff, minBackoff), maxBackoff)
}

func (p *process) measure(record *history.Process) {
	if measured, able := p.Process.(Measured); able {
		record.CPU, record.PeakMemory = measured.Usage()
	}
}

func (p *process) setAPIDown(down bool) {
	p.apiDownUntil = history.Never
	if !down {
		p.apiDownUntil = p.clock.Now() + outageEcho
	}
	p.Gate().SetDown(down)
}

// roleOfResource has the resources by which scenarios name the events of a role.
var roleOfResource = map[string]timeline.Role{
	"services": timeline.ProxyRole, "endpointslices": timeline.ProxyRole,
	"networkpolicies": timeline.PolicyRole, "sharedpolicies": timeline.PolicyRole, "addresssets": timeline.PolicyRole,
	"gateways": timeline.GatewayRole, "httproutes": timeline.GatewayRole, "tcproutes": timeline.GatewayRole,
	"udproutes": timeline.GatewayRole, "tlsroutes": timeline.GatewayRole, "secrets": timeline.GatewayRole,
	"referencegrants": timeline.GatewayRole, "networkservices": timeline.MembersRole,
}

// forEvents acts on the events or, if the component learns their role's work from other resources, on all of those.
func (p *process) forEvents(events *timeline.Events, act func(resource string, names ...string)) {
	watched := p.component.Watches[roleOfResource[events.Resource]]
	if len(watched) == 0 || slices.Contains(watched, events.Resource) {
		act(events.Resource, events.Names...)
		return
	}
	for _, resource := range watched {
		act(resource)
	}
}

// probe runs the readiness probe. Once that passes, the program is told of the pods that wait.
func (p *process) probe(deadline time.Duration) error {
	err := errors.New("it is not running")
	if p.running {
		err = p.Ready()
	}
	p.ready = err == nil
	switch {
	case err == nil:
		return p.attachPods()
	case errors.Is(err, runner.ErrHook):
		return fmt.Errorf("on %s, cannot probe readiness: %w", p.host, err)
	}
	return &runner.NotReadyError{Process: p.record, Deadline: deadline, Cause: err}
}

// attachPods tells a ready program of the pods that it has not been told of, as a container runtime would.
func (p *process) attachPods() error {
	for p.ready && len(p.unattached) > 0 {
		next := p.unattached[0]
		p.unattached = p.unattached[1:]
		if next.removed || next.spec.HostNetwork {
			continue
		}
		err := p.hook("attach pod "+next.spec.Name, p.component.PodAttached, map[string]string{
			"POD_NAME": next.spec.Name, "POD_IP": next.Addrs()[0].String(), "POD_IPS": objects.Join(next.Addrs()), "POD_DEVICE": next.Device(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hook runs a command, if there is one, whose output belongs in the log.
func (p *process) hook(purpose string, command []string, variables map[string]string) error {
	if len(command) == 0 {
		return nil
	}
	p.note(purpose)
	output, err := p.Exec(command, variables)
	_, _ = p.log.Write([]byte(output))
	if err != nil {
		return fmt.Errorf("on node %s, the hook to %s failed: %w", p.host, purpose, err)
	}
	return nil
}
