package manifests

import "github.com/throughline/throughline/scenarios/timeline"

// Settings is a set of the fields that few Services have, and that no feature of a target stands for.
type Settings uint8

const (
	publishesNotReady Settings = 1 << iota
	proxiedBalancer
	withoutNodePorts
)

func settingIf(has bool, setting Settings) Settings {
	if has {
		return setting
	}
	return 0
}

// SettingsIn returns those that the timeline's Services have at some time.
func SettingsIn(t *timeline.Timeline) (all Settings) {
	for a := range t.Actions() {
		if s := a.PutService; s != nil {
			all |= settingIf(s.PublishNotReady, publishesNotReady) | settingIf(s.ProxyMode, proxiedBalancer) | settingIf(s.NoNodePorts, withoutNodePorts)
		}
	}
	return all
}
