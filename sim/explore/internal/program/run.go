package program

import (
	"fmt"
	"reflect"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Timeline runs the program as the body of a scenario.
func (p Program) Timeline(name, description string) (*timeline.Timeline, error) {
	t, _, err := p.run(name, description)
	return t, err
}

// variables holds the results that have names.
type variables map[string]reflect.Value

func (p Program) run(name, description string) (*timeline.Timeline, variables, error) {
	m := machine{variables: variables{}}
	t, err := scenarios.New(name, description, func(s *scenarios.Script) {
		m.variables[scriptName] = reflect.ValueOf(s)
		m.run(p)
	}).Timeline()
	if m.err != nil {
		return nil, nil, m.err
	}
	if err != nil {
		return nil, nil, err
	}
	for i := range t.Steps {
		t.Steps[i].Source = "" // it would be a line of this package
	}
	return t, m.variables, nil
}

// machine runs a program up to its first mistake.
type machine struct {
	variables
	err error
}

func (m *machine) fail(format string, args ...any) reflect.Value {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
	return reflect.Value{}
}

func (m *machine) run(p Program) {
	for _, statement := range p {
		results := m.call(statement.Call)
		if len(results) < len(statement.Defines) {
			m.fail("there are too few results for %v", statement.Defines)
		}
		if m.err != nil {
			return
		}
		for i, name := range statement.Defines {
			m.variables[name] = results[i]
		}
	}
}

func (m *machine) call(e Expr) []reflect.Value {
	function := reflect.ValueOf(e.Head)
	if e.Kind != Invocation || function.Kind() != reflect.Func {
		m.fail("%v is not a call", e.Head)
		return nil
	}
	signature := function.Type()
	last := signature.NumIn() - 1
	if n := len(e.Args); n != last+1 && (!signature.IsVariadic() || n < last) {
		m.fail("%s does not take %d arguments", nameOf(e.Head), n)
		return nil
	}
	args, call := make([]reflect.Value, len(e.Args)), function.Call
	for i, arg := range e.Args {
		want := signature.In(min(i, last))
		args[i] = m.value(arg)
		if m.err != nil {
			return nil
		}
		if e.Optional(i) && len(args) == last+1 && args[i].Type() == want {
			call = function.CallSlice
		} else if e.Optional(i) {
			want = want.Elem()
		}
		args[i] = m.assign(arg, args[i], want)
		if m.err != nil {
			m.err = fmt.Errorf("%s: %w", nameOf(e.Head), m.err)
			return nil
		}
	}
	return call(args)
}

// assign follows Go's rules, in which a plain number or string is an untyped constant.
func (m *machine) assign(e Expr, v reflect.Value, want reflect.Type) reflect.Value {
	switch untyped := e.Kind == Constant && v.Type().PkgPath() == ""; {
	case v.Type().AssignableTo(want):
		return v
	case untyped && (v.Kind() == reflect.String) == (want.Kind() == reflect.String) && v.CanConvert(want):
		return v.Convert(want)
	}
	return m.fail("a %s is not a %s", v.Type(), want)
}

func (m *machine) value(e Expr) reflect.Value {
	switch e.Kind {
	case Constant:
		return reflect.ValueOf(e.Head)
	case Variable:
		if v, defined := m.variables[e.Head.(string)]; defined {
			return v
		}
		return m.fail("%s is not defined", e.Head)
	case Element:
		if slice, i := m.value(e.Args[0]), e.Head.(int); slice.Kind() == reflect.Slice && i < slice.Len() {
			return slice.Index(i)
		}
		return m.fail("there is no element %d", e.Head)
	case Closure:
		return reflect.ValueOf(func() { m.run(e.Body) })
	case Composite:
		return m.composite(e)
	default:
		if results := m.call(e); len(results) == 1 {
			return results[0]
		}
		return m.fail("%s does not have one result", nameOf(e.Head))
	}
}

func (m *machine) composite(e Expr) reflect.Value {
	made := reflect.New(reflect.TypeOf(e.Head)).Elem()
	made.Set(reflect.ValueOf(e.Head))
	for i, name := range e.Fields {
		field, v := made.FieldByName(name), m.value(e.Args[i])
		if m.err != nil || !field.CanSet() {
			return m.fail("a %s has no field %s", made.Type(), name)
		}
		v = m.assign(e.Args[i], v, field.Type())
		if m.err != nil {
			return v
		}
		field.Set(v)
	}
	return made
}
