package generate

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios"
)

// These moves are about other moves, so every seed has them.
func init() {
	register(family{name: "composition", percent: 100, moves: []move{
		{30, endFault},
		{25, undoChange},
		{8, together},
		{2, wait},
	}})
}

func endFault(g *generator) bool {
	if len(g.debts) == 0 {
		return false
	}
	g.repay()
	return true
}

// undoChange returns to an earlier state, where whatever a target kept from then comes into play. It prefers the latest.
func undoChange(g *generator) bool {
	if len(g.undos) == 0 {
		return false
	}
	i := max(g.IntN(len(g.undos)), g.IntN(len(g.undos)))
	undo := g.undos[i]
	g.undos = slices.Delete(g.undos, i, i+1)
	return undo()
}

func together(g *generator) bool {
	if g.nested {
		return false
	}
	g.atOnce("do several things at once", func() {
		for range pick(g, 2, 2, 3) {
			g.step()
		}
	})
	return true
}

// atOnce makes one step of what write does.
func (g *generator) atOnce(text string, write func()) {
	if g.nested {
		write()
	} else {
		g.do((*scenarios.Script).Together, g.s, text, g.closure(write))
	}
}

func wait(g *generator) bool {
	g.do((*scenarios.Script).Wait, g.s, pick(g, 100*time.Millisecond, 400*time.Millisecond, 1500*time.Millisecond))
	return true
}
