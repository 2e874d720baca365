// Package program is the body of a scenario as data: a list of calls to the
// authoring API. One program can be run, which gives its timeline, and printed,
// which gives Go source. So what is shrunk as a program reads as an author's scenario.
package program

import (
	"reflect"
	"slices"
)

// Program is the statements of a scenario's body. Programs share their parts, so none is changed in place.
type Program []Statement

// Statement is a call. Its results, if they are wanted, get the names in Defines.
type Statement struct {
	Defines []string
	Call    Expr
}

// Kind tells the forms of an expression apart.
type Kind int

// The kinds.
const (
	// Constant is the value Head.
	Constant Kind = iota
	// Variable is the result whose name is Head.
	Variable
	// Invocation calls the function Head with Args.
	Invocation
	// Element is that of the slice Args[0] at the index Head.
	Element
	// Closure is a func() that runs Body.
	Closure
	// Composite is the struct Head, with the Fields set to Args.
	Composite
)

// Expr is an expression.
type Expr struct {
	Kind Kind
	Head any
	// Simpler lists what may replace Head when shrinking, simplest first.
	Simpler []any
	Args    []Expr
	Fields  []string
	Body    Program
}

const scriptName = "s"

// Script returns the scenario's *scenarios.Script.
func Script() Expr { return Var(scriptName) }

// Var refers to the result of an earlier statement.
func Var(name string) Expr { return Expr{Kind: Variable, Head: name} }

// Call calls a function, or a method expression such as (*scenarios.Pods).Grow with
// its receiver first. An argument is an Expr or a constant. A slice in the last place is spread.
func Call(function any, args ...any) Expr {
	call := Expr{Kind: Invocation, Head: function}
	for _, arg := range args {
		call.Args = append(call.Args, Of(arg))
	}
	return call
}

// Of returns an Expr as it is, and makes a constant of anything else.
func Of(value any) Expr {
	if e, ok := value.(Expr); ok {
		return e
	}
	return Expr{Kind: Constant, Head: value}
}

// Number is a constant that shrinking may lower as far as least.
func Number(n, least int) Expr { return Of(n).Or(below(n, least)...) }

// Index is an element of a slice. Shrinking tries the earlier ones.
func Index(slice Expr, i int) Expr {
	return Expr{Kind: Element, Head: i, Args: []Expr{slice}, Simpler: below(i, 0)}
}

func below(n, least int) (numbers []any) {
	for i := least; i < n; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

// Func is a func() with the given body.
func Func(body Program) Expr { return Expr{Kind: Closure, Body: body} }

// With sets a field of a constant struct to an expression.
func (e Expr) With(field string, value any) Expr {
	e.Kind, e.Fields, e.Args = Composite, append(slices.Clip(e.Fields), field), append(slices.Clip(e.Args), Of(value))
	return e
}

// Or names constants or functions that shrinking may put in the expression's place, simplest first.
func (e Expr) Or(simpler ...any) Expr {
	e.Simpler = simpler
	return e
}

// Optional reports whether the expression is sound without its argument i.
func (e Expr) Optional(i int) bool {
	if e.Kind != Invocation {
		return e.Kind == Composite
	}
	signature := reflect.TypeOf(e.Head)
	return signature.IsVariadic() && i >= signature.NumIn()-1
}

// Without returns the expression less its argument i.
func (e Expr) Without(i int) Expr {
	e.Args = slices.Delete(slices.Clone(e.Args), i, i+1)
	if e.Kind == Composite {
		e.Fields = slices.Delete(slices.Clone(e.Fields), i, i+1)
	}
	return e
}

// Calls reports whether the expression is a call of the function.
func (e Expr) Calls(function any) bool {
	return e.Kind == Invocation && reflect.ValueOf(e.Head).Pointer() == reflect.ValueOf(function).Pointer()
}

// Walk visits every expression, each before its parts.
func (p Program) Walk(visit func(Expr)) {
	for _, statement := range p {
		statement.Call.walk(visit)
	}
}

func (e Expr) walk(visit func(Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.walk(visit)
	}
	e.Body.Walk(visit)
}
