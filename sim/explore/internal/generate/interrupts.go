package generate

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

func init() {
	register(family{name: "interrupts", percent: 30, moves: []move{{30, interrupt}}})
}

// interrupt kills a target before one of the writes that another move causes, or fails that write.
func interrupt(g *generator) bool {
	nodes := g.someNodes(isUp)
	if g.nested || nodes == nil {
		return false
	}
	// A change takes about ten writes, and a start up to fifty.
	write := 1 + g.IntN(pick(g, 4, 10, 10, 40))
	g.do(pick[any](g, (*scenarios.Script).Interrupt, (*scenarios.Script).FailWrite), g.s, nodes[0].ref, program.Number(write, max(write-3, 1)), g.closure(g.step))
	return true
}
