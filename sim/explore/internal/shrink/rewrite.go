package shrink

import (
	"slices"

	"github.com/throughline/throughline/sim/explore/internal/program"
)

func withArgument(e program.Expr, i int, arg program.Expr) program.Expr {
	e.Args = slices.Clone(e.Args)
	e.Args[i] = arg
	return e
}

// rewriteExprs returns the program once for each rewrite of each of its expressions, the last statement's first.
func rewriteExprs(p program.Program, rewrites func(program.Expr) []program.Expr) (candidates []program.Program) {
	for i, statement := range slices.Backward(p) {
		for _, call := range rewriteExpr(statement.Call, rewrites) {
			candidate := slices.Clone(p)
			candidate[i].Call = call
			candidates = append(candidates, candidate)
		}
	}
	return candidates
}

func rewriteExpr(e program.Expr, rewrites func(program.Expr) []program.Expr) []program.Expr {
	candidates := rewrites(e)
	for i, arg := range e.Args {
		for _, rewritten := range rewriteExpr(arg, rewrites) {
			candidates = append(candidates, withArgument(e, i, rewritten))
		}
	}
	for _, body := range rewriteExprs(e.Body, rewrites) {
		candidates = append(candidates, program.Func(body))
	}
	return candidates
}

// rewriteLists returns the program once for each rewrite of its statements, or of a closure's.
func rewriteLists(p program.Program, rewrites func(program.Program) []program.Program) []program.Program {
	candidates := append(rewrites(p), rewriteExprs(p, func(e program.Expr) (closures []program.Expr) {
		for _, body := range rewrites(e.Body) {
			closures = append(closures, program.Func(body))
		}
		return closures
	})...)
	for i := range candidates {
		candidates[i] = prune(candidates[i])
	}
	return candidates
}

func rename(p program.Program, from, to string) program.Program {
	return resolver{program.Script().Head.(string): program.Script().Head.(string), from: to}.statements(p)
}

// prune leaves out whatever needs a variable that is not defined.
func prune(p program.Program) program.Program { return rename(p, "", "") }

// resolver maps each variable that is defined to the one that stands for it.
type resolver map[string]string

func (r resolver) statements(p program.Program) (kept program.Program) {
	for _, statement := range p {
		if call, ok := r.expr(statement.Call); ok {
			kept = append(kept, program.Statement{Defines: statement.Defines, Call: call})
			for _, name := range statement.Defines {
				r[name] = name
			}
		}
	}
	return kept
}

func (r resolver) expr(e program.Expr) (_ program.Expr, ok bool) {
	switch e.Kind {
	case program.Variable:
		name, defined := r[e.Head.(string)]
		return program.Var(name), defined
	case program.Closure:
		body := r.statements(e.Body)
		return program.Func(body), len(body) > 0
	default:
		for i := 0; i < len(e.Args); {
			switch arg, ok := r.expr(e.Args[i]); {
			case ok:
				e, i = withArgument(e, i, arg), i+1
			case e.Optional(i):
				e = e.Without(i)
			default:
				return e, false
			}
		}
		return e, true
	}
}
