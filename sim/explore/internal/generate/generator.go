package generate

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

type expr = program.Expr

// generator writes one program, and knows enough of its cluster to choose steps that make sense.
type generator struct {
	*rand.Rand
	seed, salt uint64
	features   []timeline.Feature
	families   []*family
	// brief asks for few hosts, ports and flows.
	brief bool
	// s is the script.
	s expr

	body program.Program
	// nested is set within a closure, where all is one step.
	nested bool
	counts map[string]int
	// debts end faults, and all are paid before the timeline ends. undos reverse changes, and some are used.
	debts  []func()
	undos  []func() bool
	states map[reflect.Type]any

	cluster
}

func newGenerator(seed uint64, features []timeline.Feature, brief bool) *generator {
	return &generator{seed: seed, features: features, brief: brief, s: program.Script(), counts: map[string]int{}, states: map[reflect.Type]any{}}
}

// state returns a family's own state, of which there is one for each type.
func state[T any](g *generator) *T {
	key := reflect.TypeFor[T]()
	if g.states[key] == nil {
		g.states[key] = new(T)
	}
	return g.states[key].(*T)
}

// has reports whether the target declares all of the features.
func (g *generator) has(features ...timeline.Feature) bool {
	return !slices.ContainsFunc(features, func(f timeline.Feature) bool { return !slices.Contains(g.features, f) })
}

// uses reports whether the target has the feature, and this is one of the given share of seeds that use it.
func (g *generator) uses(f timeline.Feature, percent int) bool {
	return g.has(f) && g.decides("feature "+string(f), percent)
}

// decides is a toss that comes out the same throughout the timeline.
func (g *generator) decides(topic string, percent int) bool {
	return int(hash(g.seed, topic, g.salt)%100) < percent
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// pick returns one of the choices. Repeating one makes it likelier.
func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// upTo returns n, but in a brief timeline no more than most.
func (g *generator) upTo(most, n int) int {
	if g.brief {
		return min(n, most)
	}
	return n
}

// pickIf returns one of the choices that fit, if there is one.
func pickIf[T any](g *generator, choices []T, fits func(T) bool) (chosen T, ok bool) {
	fitting := slices.DeleteFunc(slices.Clone(choices), func(c T) bool { return !fits(c) })
	if len(fitting) == 0 {
		return chosen, false
	}
	return pick(g, fitting...), true
}

// some returns at least one of the choices, and often no more, in any order.
func some[T any](g *generator, choices []T) []T {
	shuffled := slices.Clone(choices)
	g.Shuffle(len(shuffled), reflect.Swapper(shuffled))
	if g.chance(60) {
		return shuffled[:1]
	}
	return shuffled[:1+g.IntN(len(shuffled))]
}

// name returns prefix with a number that it has not had. It suits both a variable and an object.
func (g *generator) name(prefix string) string {
	g.counts[prefix]++
	return fmt.Sprint(prefix, g.counts[prefix])
}

// call is program.Call, except that a slice of expressions stands for its elements.
func call(function any, args ...any) expr {
	var flat []any
	for _, arg := range args {
		list, many := arg.([]expr)
		if !many {
			flat = append(flat, arg)
		}
		for _, e := range list {
			flat = append(flat, e)
		}
	}
	return program.Call(function, flat...)
}

// each makes an expression of every item.
func each[T any](items []T, of func(T) expr) []expr {
	list := make([]expr, len(items))
	for i, item := range items {
		list[i] = of(item)
	}
	return list
}

func constants[T any](values []T) []expr {
	return each(values, func(v T) expr { return program.Of(v) })
}

// do writes a call.
func (g *generator) do(function any, args ...any) { g.emit(call(function, args...)) }

// let writes a call, and gives its result a name.
func (g *generator) let(name string, function any, args ...any) expr {
	g.emit(call(function, args...), name)
	return program.Var(name)
}

func (g *generator) emit(call expr, defines ...string) {
	g.body = append(g.body, program.Statement{Defines: defines, Call: call})
}

// closure returns a func() with the calls that write makes.
func (g *generator) closure(write func()) expr {
	outer, nested := g.body, g.nested
	g.body, g.nested = nil, true
	write()
	inner := g.body
	g.body, g.nested = outer, nested
	return program.Func(inner)
}

// owe notes how a fault ends. That is written a few steps later.
func (g *generator) owe(end func()) { g.debts = append(g.debts, end) }

func (g *generator) repay() {
	i := g.IntN(len(g.debts))
	end := g.debts[i]
	g.debts = slices.Delete(g.debts, i, i+1)
	end()
}

// undoneBy notes how a change can be taken back. Like a move, undo returns false if it no longer applies.
func (g *generator) undoneBy(undo func() bool) { g.undos = append(g.undos, undo) }
