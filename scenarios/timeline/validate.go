package timeline

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Limits of one timeline, which follow from the address plan.
const (
	maxNodes   = 250
	maxOutside = 250
	maxPods    = 250 // on one node, over the whole timeline
	maxWait    = Duration(24 * time.Hour)
)

var (
	scenarioName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9.-]*$`)
	objectName   = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
)

// ReservedPrefix starts the names of the testbed's own pods and Services.
const ReservedPrefix = "throughline-"

// Validate returns the first mistake in the timeline, with the step that holds it.
func (t *Timeline) Validate() error {
	v := validator{
		hosts: map[string]*hostState{}, services: map[string]*serviceState{},
		slices: map[string]Family{}, holders: map[string]string{}, flows: map[string]*flowState{}, inspections: map[string]bool{},
		gateways: map[string][]string{}, censuses: map[string]string{},
	}
	if err := v.head(t); err != nil {
		return err
	}
	for k, a := range t.Setup {
		if !slices.Contains([]ActionKind{KindAddPod, KindPutService, KindPutSlice, KindApply, KindLabelNode, KindPutNode}, a.Kind()) {
			return errors.New("setup: only pods and API objects can be made before the target starts")
		}
		if err := v.action(a); err != nil {
			return fmt.Errorf("setup: %w", placed{err, 0, k})
		}
	}
	for i, step := range t.Steps {
		if err := v.step(i+1, step); err != nil {
			err = fmt.Errorf("step %d (%s): %w", i+1, step.Text, err)
			if step.Source != "" {
				err = fmt.Errorf("%s: %w", step.Source, err)
			}
			return err
		}
	}
	if len(v.flows) == 0 {
		return errors.New("no traffic: a scenario must start at least one flow")
	}
	for _, name := range slices.Sorted(maps.Keys(v.flows)) {
		if v.flows[name].paused {
			return fmt.Errorf("the flow %s ends paused, so what became of it would never be judged", name)
		}
	}
	for _, name := range t.Processes() {
		if n := v.hosts[name]; !n.gone && (n.stopped || n.outage || len(n.held) > 0) {
			return fmt.Errorf("%s %s ends with its target stopped or its events held, so what it missed would never be judged", n.kind, name)
		}
	}
	return v.cloud.end()
}

// placed is a mistake in one action. The authoring API asks for its place, to name the author's line.
type placed struct {
	error
	step, action int
}

func (p placed) Place() (step, action int) { return p.step, p.action }
func (p placed) Unwrap() error             { return p.error }

// validator replays a timeline far enough to know which names are in use.
type validator struct {
	hosts       map[string]*hostState
	services    map[string]*serviceState
	slices      map[string]Family
	flows       map[string]*flowState
	inspections map[string]bool
	// censuses has the node of each.
	censuses map[string]string
	// holders names the Service that has each address now, by the Service that had it first.
	holders map[string]string
	// gateways has the addresses that each has asked for.
	gateways map[string][]string
	cloud    cloudState
	pinned   bool
	applies  bool // raw objects may have made Services that are not tracked here
}

type hostKind string

const (
	nodeHost       hostKind = "node"
	podHost        hostKind = "pod"
	outsideHost    hostKind = "outside host"
	controllerHost hostKind = "controller"
)

type hostState struct {
	kind hostKind
	pod  Pod
	gone bool
	// For outside hosts.
	behindCloud bool
	// For pods: the object is deleted; the address has gone to another pod.
	deleted, reused bool
	// For nodes.
	stopped, outage, partitioned, firewall bool
	troubles                               map[TroubleKind]bool
	pods                                   int
	held                                   map[string][]string
}

type serviceState struct {
	last    Service
	deleted bool
	// address is a key of holders.
	address string
}

type flowState struct {
	Flow
	stopped, paused bool
}

func (v *validator) head(t *Timeline) error {
	switch {
	case t.Version != Version:
		return fmt.Errorf("version %d is not %d", t.Version, Version)
	case !scenarioName.MatchString(t.Name):
		return fmt.Errorf("name %q is not GROUP/name in lower case, such as upgrade/my-incident", t.Name)
	case t.Deadline < 0:
		return fmt.Errorf("a deadline of %s is negative", t.Deadline)
	case len(t.Nodes) == 0 || len(t.Nodes) > maxNodes:
		return fmt.Errorf("%d nodes: a scenario has 1 to %d", len(t.Nodes), maxNodes)
	case len(t.Outside) > maxOutside:
		return fmt.Errorf("%d outside hosts: the limit is %d", len(t.Outside), maxOutside)
	}
	v.pinned = t.Build != ""
	for _, f := range t.Requires {
		if err := oneOf("feature", f, Features()...); err != nil {
			return err
		}
	}
	for _, name := range t.Nodes {
		if err := v.addHost(name, &hostState{kind: nodeHost, held: map[string][]string{}}); err != nil {
			return err
		}
	}
	for _, o := range t.Outside {
		if _, err := v.host(o.Via, nodeHost); err != nil && (o.Via != "" || t.Cloud == nil) {
			return fmt.Errorf("outside host %s: %w", o.Name, err)
		}
		if err := v.addHost(o.Name, &hostState{kind: outsideHost, behindCloud: o.Via == ""}); err != nil {
			return err
		}
	}
	return first(v.declareControllers(t), v.declareCloud(t))
}

func (v *validator) step(index int, s Step) error {
	if len(s.Do) == 0 {
		return errors.New("it does nothing")
	}
	for k, a := range s.Do {
		err := v.action(a)
		if err == nil && a.Interrupt != nil {
			err = a.Interrupt.check(s.Do[k:])
		}
		if err != nil {
			return placed{err, index, k}
		}
	}
	for _, w := range s.Waivers {
		if err := v.waiver(w); err != nil {
			return err
		}
	}
	return nil
}

func (v *validator) waiver(w Waiver) error {
	if len(w.Flows) == 0 {
		return errors.New("a waiver must name its flows")
	}
	for _, name := range w.Flows {
		if v.flows[name] == nil {
			return fmt.Errorf("a waiver names the unknown flow %q", name)
		}
	}
	switch {
	case w.Must && (w.Promise != "" || w.Unless != ""):
		return errors.New(`a "must" waiver takes no promise and no feature`)
	case w.Must:
		return nil
	case w.Promise == Separation:
		return errors.New("separation cannot be waived")
	}
	return first(oneOf("promise", w.Promise, Promises()...), oneOf("feature", w.Unless, Features()...))
}

func (v *validator) action(a Action) error {
	set := 0
	for _, field := range reflect.ValueOf(a).Fields() {
		if !field.IsZero() {
			set++
		}
	}
	if set != 1 {
		return fmt.Errorf("an action must set exactly one field, not %d", set)
	}
	switch a.Kind() {
	case KindAddPod:
		return within("pod "+a.AddPod.Name, v.addPod(*a.AddPod))
	case KindLabelPod:
		return v.labelPod(*a.LabelPod)
	case KindClosePod, KindDeletePod, KindKillPod:
		return v.endPod(a)
	case KindPutService:
		return within("Service "+a.PutService.Name, v.putService(*a.PutService))
	case KindDeleteService:
		return v.deleteService(a.DeleteService)
	case KindPutSlice:
		return within("slice "+a.PutSlice.Name, v.putSlice(*a.PutSlice))
	case KindDeleteSlice:
		return v.deleteSlice(a.DeleteSlice)
	case KindApply, KindDelete:
		return v.rawObject(a)
	case KindStartFlows, KindStopFlows:
		return v.changeFlows(a)
	case KindStop, KindStart, KindInterrupt, KindHoldEvents, KindReleaseEvents, KindRelist, KindOutage, KindPartition, KindRemoveNode, KindInspect:
		return v.nodeAction(a)
	case KindFirewall:
		n, err := v.host(a.Firewall, nodeHost)
		if err == nil {
			n.firewall = true
		}
		return err
	case KindPauseFlows, KindResumeFlows:
		return v.pauseFlows(a)
	case KindTrouble:
		return v.trouble(*a.Trouble)
	case KindCensus:
		return v.census(*a.Census)
	case KindLabelNode:
		return first(v.joinedNode(a.LabelNode.Node), checkLabels(a.LabelNode.Labels))
	case KindPutNode, KindCloudFaults, KindStopController, KindStartController, KindFailover:
		return v.cloudAction(a)
	case KindWait:
		if a.Wait > maxWait || a.Wait < 0 {
			return fmt.Errorf("a wait of %s is not between zero and %s", a.Wait, maxWait)
		}
		return nil
	}
	return fmt.Errorf("there is no action %q", a.Kind())
}

// joinedNode refuses a name that is not that of a node in the cluster.
func (v *validator) joinedNode(name string) error {
	_, err := v.host(name, nodeHost)
	return first(err, v.cloud.registered(name))
}

func (v *validator) addHost(name string, h *hostState) error {
	if err := checkName(string(h.kind), name); err != nil {
		return err
	}
	if other := v.hosts[name]; other != nil {
		return fmt.Errorf("the name %q is already taken by a %s", name, other.kind)
	}
	v.hosts[name] = h
	return nil
}

// host finds a host that still exists. An empty kind allows any.
func (v *validator) host(name string, kind hostKind) (*hostState, error) {
	h := v.hosts[name]
	switch {
	case h == nil && kind == "":
		return nil, fmt.Errorf("there is no pod, node or outside host named %q", name)
	case h == nil || kind != "" && h.kind != kind:
		return nil, fmt.Errorf("there is no %s named %q", kind, name)
	case h.gone:
		return nil, fmt.Errorf("%s %s no longer exists", h.kind, name)
	}
	return h, nil
}

func checkName(what, name string) error {
	if !objectName.MatchString(name) {
		return fmt.Errorf("%s name %q must be 1 to 63 lower-case letters, digits and dashes, and start with a letter", what, name)
	}
	if strings.HasPrefix(name, ReservedPrefix) {
		return fmt.Errorf("%s name %q: names that start with %q are the testbed's", what, name, ReservedPrefix)
	}
	return nil
}

func oneOf[T ~string](what string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %q", what, value, allowed)
}

func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func within(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
