package simulated

import (
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

func TestAnUnknownCloudActionIsNoFailover(t *testing.T) {
	c := &cloud{}
	if err := c.do(timeline.Action{KillPod: "web"}); err == nil || c.active != 0 {
		t.Errorf("the error is %v, and the balancer %d is active", err, c.active)
	}
}
