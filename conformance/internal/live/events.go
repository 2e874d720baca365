package live

import (
	"cmp"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

// GatedNode names the node whose way to the API the action disturbs. It is empty for any other action.
func GatedNode(a timeline.Action) string {
	if a.Outage != nil {
		return a.Outage.Node
	}
	if events := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist); events != nil {
		return events.Node
	}
	return ""
}

// Disturb performs such an action at that node's gate.
func Disturb(gate *kubeapi.Gate, a timeline.Action) {
	switch {
	case a.Outage != nil:
		gate.SetDown(a.Outage.On)
	case a.HoldEvents != nil:
		gate.Hold(a.HoldEvents.Resource, a.HoldEvents.Names...)
	case a.ReleaseEvents != nil:
		gate.Release(a.ReleaseEvents.Resource, a.ReleaseEvents.Names...)
	case a.Relist != nil:
		gate.BreakWatches(a.Relist.Resource)
	}
}
