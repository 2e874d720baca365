package shrink

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

// passes lists the ways to simplify, those that gain most first. Many of their candidates are invalid, which is cheap to find.
func passes(admit func(program.Program) (*timeline.Timeline, error)) []func(program.Program) []program.Program {
	valid := func(p program.Program) bool {
		_, err := admit(p)
		return err == nil
	}
	return []func(program.Program) []program.Program{
		dropEnds,
		func(p program.Program) []program.Program { return dropStatements(p, valid) },
		func(p program.Program) []program.Program { return rewriteLists(p, inlineClosures) },
		func(p program.Program) []program.Program { return rewriteExprs(p, dropArguments) },
		mergeVariables,
		func(p program.Program) []program.Program { return rewriteExprs(p, simplerHeads) },
		dropNeighbours,
		moveIntoSetup,
	}
}

func firstStep(p program.Program) int {
	return max(slices.IndexFunc(p, func(s program.Statement) bool { return s.Call.Calls((*scenarios.Script).Hold) }), 0)
}

// dropEnds cuts off the last half of the steps, the last quarter, and so on.
func dropEnds(p program.Program) (candidates []program.Program) {
	for n := (len(p) - firstStep(p)) / 2; n > 1; n /= 2 {
		candidates = append(candidates, p[:len(p)-n])
	}
	return candidates
}

// dropStatements leaves out each statement, the last first. One that is not valid alone, such as
// the start of a fault, goes with another.
func dropStatements(p program.Program, valid func(program.Program) bool) (candidates []program.Program) {
	for _, one := range rewriteLists(p, dropEach) {
		if valid(one) {
			candidates = append(candidates, one)
		} else {
			candidates = append(candidates, rewriteLists(one, dropEach)...)
		}
	}
	return candidates
}

func dropEach(p program.Program) (candidates []program.Program) {
	for i := range slices.Backward(p) {
		candidates = append(candidates, slices.Concat(p[:i], p[i+1:]))
	}
	return candidates
}

// dropNeighbours leaves out two steps in a row, such as a change and its undoing.
func dropNeighbours(p program.Program) (candidates []program.Program) {
	for i := len(p) - 2; i > firstStep(p); i-- {
		candidates = append(candidates, prune(slices.Concat(p[:i], p[i+2:])))
	}
	return candidates
}

// inlineClosures replaces a call that takes a closure by the closure's statements.
func inlineClosures(p program.Program) (candidates []program.Program) {
	for i, statement := range p {
		for _, arg := range statement.Call.Args {
			if arg.Kind == program.Closure {
				candidates = append(candidates, slices.Concat(p[:i], arg.Body, p[i+1:]))
			}
		}
	}
	return candidates
}

// dropArguments leaves out each optional argument, and each link of a chain of methods.
func dropArguments(e program.Expr) (candidates []program.Expr) {
	for i, arg := range slices.Backward(e.Args) {
		if e.Optional(i) {
			candidates = append(candidates, e.Without(i))
		}
		if arg.Kind == program.Invocation && len(arg.Args) > 0 && arg.Args[0].Kind != program.Constant {
			candidates = append(candidates, withArgument(e, i, arg.Args[0]))
		}
	}
	return candidates
}

func simplerHeads(e program.Expr) (candidates []program.Expr) {
	for i, head := range e.Simpler {
		simpler := e
		simpler.Head, simpler.Simpler = head, e.Simpler[:i]
		candidates = append(candidates, simpler)
	}
	return candidates
}

// mergeVariables lets an earlier result of the same function, such as another node, stand in for a later one.
func mergeVariables(p program.Program) (candidates []program.Program) {
	for i, later := range slices.Backward(p) {
		for _, earlier := range p[:i] {
			if len(later.Defines) == 1 && len(earlier.Defines) == 1 && earlier.Call.Calls(later.Call.Head) {
				candidates = append(candidates, rename(slices.Concat(p[:i], p[i+1:]), later.Defines[0], earlier.Defines[0]))
			}
		}
	}
	return candidates
}

// moveIntoSetup makes a step part of the cluster that the target finds, or a later Hold part of the first.
func moveIntoSetup(p program.Program) (candidates []program.Program) {
	first := firstStep(p)
	for i := first + 1; i < len(p); i++ {
		candidates = append(candidates, slices.Concat(p[:first], p[i:i+1], p[first:i], p[i+1:]))
		// The step may need a statement before it, so the traffic is also put off.
		candidates = append(candidates, slices.Concat(p[:first], p[first+1:i+1], p[first:first+1], p[i+1:]))
	}
	// Steps may also come before the traffic, and then make steps of the declarations that follow them.
	early := slices.IndexFunc(p[:first], func(s program.Statement) bool { return len(s.Defines) == 0 })
	for i := early + 1; early >= 0 && i < len(p); i++ {
		if len(p[i].Defines) > 0 {
			candidates = append(candidates, slices.Concat(p[:early], p[i:i+1], p[early:i], p[i+1:]))
		}
	}
	return candidates
}
