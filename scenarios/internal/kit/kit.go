// Package kit is how the catalog's files register their scenarios, with the
// variants that most of them have.
package kit

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Script is a scenario's script, in one of its variants.
type Script struct {
	*scenarios.Script
	// Family is the variant's.
	Family timeline.Family
	// enduring marks the variant in which Endure does something.
	enduring bool
}

// recipes are run only when the catalog is asked for, since every world and agent starts the same program.
var recipes []func() *scenarios.Scenario

// All writes every registered scenario, sorted by name.
func All() []*scenarios.Scenario {
	all := make([]*scenarios.Scenario, len(recipes))
	for i, write := range recipes {
		all[i] = write()
	}
	slices.SortFunc(all, func(a, b *scenarios.Scenario) int { return strings.Compare(a.Name(), b.Name()) })
	return all
}

func register(name, description string, variant Script, body func(*Script)) {
	recipes = append(recipes, func() *scenarios.Scenario {
		return scenarios.New(name, description, func(script *scenarios.Script) {
			s := variant
			s.Script = script
			s.Families(s.Family)
			if group := path.Dir(name); group == "members" || group == "subset" {
				s.Label(timeline.NativeOnly)
			}
			if slices.Contains(quick, name) {
				s.Label("quick")
			}
			body(&s)
		})
	})
}

// One registers a scenario as it is.
func One(name, description string, body func(*Script)) {
	register(name, description, Script{Family: timeline.IPv4}, body)
}

// Both also registers NAME-ipv6.
func Both(name, description string, body func(*Script)) {
	One(name, description, body)
	register(name+"-ipv6", description, Script{Family: timeline.IPv6}, body)
}

// OneLasting is One, with a variant in the group upgrade that endures.
func OneLasting(name, description string, body func(*Script)) {
	One(name, description, body)
	register("upgrade/"+path.Base(name), lasts(description), Script{Family: timeline.IPv4, enduring: true}, body)
}

// Lasting is Both, with variants in the group upgrade that endure.
func Lasting(name, description string, body func(*Script)) {
	OneLasting(name, description, body)
	register(name+"-ipv6", description, Script{Family: timeline.IPv6}, body)
	register("upgrade/"+path.Base(name)+"-ipv6", lasts(description), Script{Family: timeline.IPv6, enduring: true}, body)
}

func lasts(description string) string {
	return description + " That lasts through a crash, an upgrade and its rollback."
}

// Endure takes all nodes through a crash, an upgrade and a rollback, in the
// variant that endures.
func (s *Script) Endure() {
	if s.enduring {
		s.Label("enduring")
		s.Crash()
		s.Upgrade()
		s.Downgrade()
	}
}

// Web and DNS are the two ports of App.
var (
	Web = scenarios.TCP(80)
	DNS = scenarios.UDP(53)
)

// App declares the Service that most scenarios use: one TCP and one UDP port, both to the same pods.
func (s *Script) App(pods *scenarios.Pods, options ...scenarios.ServiceOption) *scenarios.Service {
	return s.Service("app", append([]scenarios.ServiceOption{Web.To(pods), DNS.To(pods)}, options...)...)
}

// Options that many scenarios use.
var (
	NodePort     = scenarios.Type(timeline.NodePort)
	LoadBalancer = scenarios.Type(timeline.LoadBalancer)
	// NewOnly sends nothing but new connections, and HeldOnly none.
	NewOnly  = scenarios.Only(timeline.New)
	HeldOnly = scenarios.Only(timeline.Held, timeline.Unconnected, timeline.OneWay)
)

// Temptation is how long a target is left with an incomplete view, in which it might prune too early.
const Temptation = 400 * time.Millisecond

// Full matches the native agent's metrics once one of its maps has been full.
func Full(name string) string { return `throughline_map_full_total\{map="` + name + `"\} [1-9]` }
