package manifests

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// A batch has about so many paths and flows. With more, each flow would be too slow to time a short gap.
const batchPaths, batchFlows = 40, 120

// Batch is several shapes that are probed in one world, which spares starting the target again for each.
type Batch struct {
	members          []member
	paths, sentinels []path
	// stands has the Services that each member stands for, by its name.
	stands map[string][]string
}

func pack(kinds []*kind) (batches []*Batch) {
	var b *Batch
	for _, k := range kinds {
		if b == nil || len(b.paths)+len(k.sample.paths("")) > batchPaths {
			b = &Batch{stands: map[string][]string{}}
			batches = append(batches, b)
		}
		m := member{k.sample, k.sample.usableName()}
		if b.stands[m.name] != nil {
			m.name = fmt.Sprintf("%.50s-%d", m.name, len(b.members)+1)
		}
		paths := m.paths(m.name)
		b.members, b.paths, b.sentinels, b.stands[m.name] = append(b.members, m), append(b.paths, paths...), append(b.sentinels, m.sentinels(paths)...), k.services
	}
	return batches
}

// Name is that of its first Service's case, with the number of further shapes.
func (b *Batch) Name() string {
	if len(b.members) == 1 {
		return b.members[0].caseName()
	}
	return fmt.Sprintf("%s-and-%d-more", b.members[0].caseName(), len(b.members)-1)
}

// ServicesOf lists those that a flow of the batch stands for. A flow to none of them, such as a bystander, stands for none.
func (b *Batch) ServicesOf(flow string) []string {
	for _, p := range slices.Concat(b.paths, b.sentinels) {
		if strings.HasPrefix(flow, fmt.Sprintf("%s>%s ", p.from, p.to)) {
			return b.stands[p.to.Service]
		}
	}
	return nil
}

// Notes say which Services each probed one stands for.
func (b *Batch) Notes() (notes []string) {
	for _, m := range b.members {
		notes = append(notes, fmt.Sprintf("%s is %s, and stands for %s.", m.name, m.key, listed(b.stands[m.name])))
	}
	return notes
}

func (b *Batch) begin(names flowNames, how string) (*rollout, round) {
	traffic := names.round(b.paths, b.sentinels, min(max(batchFlows/len(b.paths)-1, minHeld), maxHeld))
	r := newRollout(b.Name(), b.members, []round{traffic})
	r.t.Description = fmt.Sprintf("Services of %s keep their traffic through an upgrade and its rollback, %s.", counted(len(b.members), "shape"), how)
	return r, traffic
}

// InPlace replaces the target on one node after the other, as a DaemonSet's rolling update does. The load is further objects for it to serve.
func (b *Batch) InPlace(load []json.RawMessage) *timeline.Timeline {
	r, traffic := b.begin(flowNames{}, "while backends come and go")
	r.roll(traffic)
	for _, object := range load {
		r.t.Setup = append(r.t.Setup, timeline.Action{Apply: object})
	}
	return r.t
}

// Drained takes clients and backends off each node, and reboots it into the other build.
func (b *Batch) Drained() *timeline.Timeline {
	names := flowNames{}
	r, traffic := b.begin(names, "in which each node is drained and rebooted")
	flows := slices.Concat(traffic.early, traffic.late)
	r.step("start traffic", timeline.Action{StartFlows: slices.Clone(flows)})
	for _, build := range []string{timeline.To, timeline.From} {
		for _, nodes := range [][]string{r.t.Nodes[:1], r.t.Nodes[1:]} {
			var leaving, back []timeline.Flow
			for i, f := range flows {
				if slices.Contains(nodes, entryOf(f)) {
					flows[i] = names.flow(path{f.From, f.To}, f.Mode)
					leaving, back = append(leaving, f), append(back, flows[i])
				}
			}
			r.cycle(nodes, build, leaving, back)
		}
	}
	return r.t
}

// entryOf is the node whose proxy handles the flow.
func entryOf(f timeline.Flow) string {
	if _, node, placed := strings.Cut(f.From, "-"); f.To.Node == "" && placed {
		return node
	} else if f.To.Node == "" {
		return nodeA // the stranger's
	}
	return f.To.Node
}

func (r *rollout) cycle(nodes []string, build string, leaving, back []timeline.Flow) {
	var drain, reboot, uncordon, stop, start []timeline.Action
	for _, node := range nodes {
		drain = append(drain, timeline.Action{Trouble: &timeline.Trouble{Node: node, Kind: timeline.Drain}})
		uncordon = append(uncordon, timeline.Action{Trouble: &timeline.Trouble{Node: node, Kind: timeline.Drain, Over: true}})
		reboot = append(reboot, timeline.Action{Stop: &timeline.Stop{Node: node, Kill: true}},
			timeline.Action{Trouble: &timeline.Trouble{Node: node, Kind: timeline.Reboot}}, timeline.Action{Start: &timeline.Start{Node: node, Build: build}})
	}
	if len(leaving) > 0 {
		stop, start = []timeline.Action{stopping(leaving)}, []timeline.Action{{StartFlows: back}}
	}
	names := strings.Join(nodes, ", ")
	r.drained = nodes
	r.step("drain "+names, slices.Concat(stop, drain, r.putSlices())...)
	r.step(map[string]string{timeline.To: "reboot into the new build: ", timeline.From: "reboot into the old build: "}[build]+names, reboot...)
	r.drained = nil
	r.step("uncordon "+names, slices.Concat(uncordon, r.putSlices())...)
	if start != nil {
		r.step("start traffic on "+names, start...)
	}
}
