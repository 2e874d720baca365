package program

import (
	"fmt"
	"go/format"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios"
)

// Source returns a Go file whose variable Scenario has the program's timeline.
func (p Program) Source(name, description string) ([]byte, error) {
	_, values, err := p.run(name, description)
	if err != nil {
		return nil, err
	}
	w := &printer{values: values, used: map[string]bool{}, imports: map[string]string{}}
	p.Walk(func(e Expr) {
		if e.Kind == Variable {
			w.used[e.Head.(string)] = true
		}
	})
	declaration := fmt.Sprintf("var Scenario = scenarios.New(%q,\n%q,\nfunc(%s %s) {\n%s})\n",
		name, description, scriptName, w.typeName(reflect.TypeFor[*scenarios.Script]()), w.statements(p, false))
	var standard, others string
	for _, pkg := range slices.Sorted(maps.Keys(w.imports)) {
		line := fmt.Sprintf("%q\n", pkg)
		if w.imports[pkg] != path.Base(pkg) {
			line = w.imports[pkg] + " " + line
		}
		if strings.Contains(pkg, ".") {
			others += line
		} else {
			standard += line
		}
	}
	return format.Source(fmt.Appendf(nil, "// Package found holds a scenario that throughline explore found.\npackage found\n\nimport (\n%s\n%s)\n\n"+
		"// Scenario can be given to conformance.Test.\n%s", standard, others, declaration))
}

type printer struct {
	values variables
	used   map[string]bool
	// imports has the name of each package, by its path.
	imports map[string]string
}

// statements prints a body. What a closure defines is declared before it, for the statements that follow.
func (w *printer) statements(p Program, nested bool) string {
	var b strings.Builder
	for _, statement := range p {
		if !nested {
			w.declare(&b, statement)
		}
		names := slices.Clone(statement.Defines)
		for i, name := range names {
			if !w.used[name] {
				names[i] = "_"
			}
		}
		if slices.ContainsFunc(names, func(name string) bool { return name != "_" }) {
			b.WriteString(strings.Join(names, ", ") + map[bool]string{false: " := ", true: " = "}[nested])
		}
		b.WriteString(w.expr(statement.Call) + "\n")
	}
	return b.String()
}

func (w *printer) declare(b *strings.Builder, outer Statement) {
	outer.Call.walk(func(e Expr) {
		for _, inner := range e.Body {
			for _, name := range inner.Defines {
				if w.used[name] {
					fmt.Fprintf(b, "var %s %s\n", name, w.typeName(w.values[name].Type()))
				}
			}
		}
	})
}

func (w *printer) expr(e Expr) string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = w.expr(arg)
	}
	switch e.Kind {
	case Constant:
		return w.constant(reflect.ValueOf(e.Head))
	case Variable:
		return e.Head.(string)
	case Element:
		return fmt.Sprintf("%s[%d]", args[0], e.Head)
	case Closure:
		return "func() {\n" + w.statements(e.Body, true) + "}"
	case Composite:
		given := map[string]string{}
		for i, field := range e.Fields {
			given[field] = args[i]
		}
		return w.structure(reflect.ValueOf(e.Head), given)
	default:
		return w.call(e, args)
	}
}

func (w *printer) call(e Expr, args []string) string {
	signature := reflect.TypeOf(e.Head)
	if last := len(args) - 1; e.Optional(last) && last == signature.NumIn()-1 && w.typeOf(e.Args[last]) == signature.In(last) {
		args[last] += "..."
	}
	// The name is FOLDERS/PACKAGE.FUNCTION, or FOLDERS/PACKAGE.RECEIVER.METHOD.
	folders, name := path.Split(nameOf(e.Head))
	parts := strings.Split(name, ".")
	if len(parts) > 2 {
		return fmt.Sprintf("%s.%s(%s)", args[0], parts[len(parts)-1], strings.Join(args[1:], ", "))
	}
	return fmt.Sprintf("%s.%s(%s)", w.pkg(folders+parts[0]), parts[1], strings.Join(args, ", "))
}

func (w *printer) typeOf(e Expr) reflect.Type {
	switch e.Kind {
	case Variable:
		return w.values[e.Head.(string)].Type()
	case Invocation:
		return reflect.TypeOf(e.Head).Out(0)
	case Element:
		return w.typeOf(e.Args[0]).Elem()
	default:
		return reflect.TypeOf(e.Head)
	}
}

func nameOf(function any) string {
	return runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
}

// pkg imports a package, and returns its name. One that is called v1 is named as Kubernetes does, such as corev1.
func (w *printer) pkg(importPath string) string {
	name := path.Base(importPath)
	if len(name) > 1 && name[0] == 'v' && '0' <= name[1] && name[1] <= '9' {
		name = path.Base(path.Dir(importPath)) + name
	}
	w.imports[importPath] = name
	return name
}
