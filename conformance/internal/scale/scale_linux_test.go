package scale

import (
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/topology/sandbox"
)

func TestEveryFigureIsMeasured(t *testing.T) {
	all, err := Experiment{Proxies: []Proxy{native(sandbox.Self, 3)}, Rounds: 1, Changes: 2, Batches: 1, Patience: patience}.Run(t.Context())
	check(t, err)
	s := all[0]
	if len(s.Cold) != 1 || len(s.Change) != 2 || len(s.Connect) != batch || len(s.Usage) != 1 {
		t.Fatalf("the samples are %+v", s)
	}
	if u := s.Usage[0]; min(s.Cold[0], s.Change[1], s.Connect[0], u.CPU) <= 0 || u.Resident < megabyte || u.Peak < u.Resident || u.Maps < megabyte {
		t.Errorf("the samples are %+v", s)
	}
}

func TestTrafficThatDoesNotFollowIsNoticed(t *testing.T) {
	// This agent has room for the first Service alone.
	full := native(sandbox.Self, 3)
	full.Component.Command = append(full.Component.Command, "--max-services=1")
	_, err := Experiment{Proxies: []Proxy{full}, Rounds: 1, Patience: time.Second}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "did not reach") {
		t.Errorf("a Service that was never served gave %v", err)
	}

	_, err = Experiment{Proxies: []Proxy{native(sandbox.Self, 3)}, Rounds: 1, Changes: 1, Stopped: true, Patience: patience}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "did not reach 198.19.1.3") {
		t.Errorf("a change that no proxy saw gave %v", err)
	}
}

func TestNftablesIsSparedLargeTables(t *testing.T) {
	if nftables.allows(nftLimit+1) == nil || iptablesNFT.allows(nftLimit+1) == nil || iptablesLegacy.allows(10_000) != nil {
		t.Error("the limit does not go by the back end")
	}
}
