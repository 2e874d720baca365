package program

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// identifier returns the name by which its package declares a value, or nothing.
func identifier(value any) string {
	switch value.(type) {
	case timeline.Family, timeline.Protocol, scenarios.Policy:
		return fmt.Sprint(value)
	case timeline.State, timeline.Mode, timeline.NodeAddress, timeline.Promise:
		var name string
		for word := range strings.FieldsFuncSeq(fmt.Sprint(value), func(r rune) bool { return r == '-' }) {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
		return name
	case timeline.Exposure:
		if value == timeline.ClusterIP || value == timeline.NodePort || value == timeline.LoadBalancer {
			return fmt.Sprint(value)
		}
	}
	return ""
}

func (w *printer) constant(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case time.Duration:
		return w.duration(value)
	case timeline.Duration:
		return fmt.Sprintf("%s(%s)", w.typeName(v.Type()), w.duration(time.Duration(value)))
	}
	if name := identifier(v.Interface()); name != "" {
		return w.pkg(v.Type().PkgPath()) + "." + name
	}
	var parts []string
	switch v.Kind() {
	case reflect.Struct:
		return w.structure(v, nil)
	case reflect.Pointer:
		return fmt.Sprintf("new(%s(%s))", w.typeName(v.Type().Elem()), w.constant(v.Elem()))
	case reflect.Interface:
		return w.constant(v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, w.constant(element))
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			parts = append(parts, w.constant(key)+": "+w.constant(element))
		}
		slices.Sort(parts)
	case reflect.String:
		if text := v.String(); strings.Contains(text, "\n") && !strings.ContainsAny(text, "`\r") {
			return "`" + text + "`"
		}
		return fmt.Sprintf("%q", v.String())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return fmt.Sprint(v.Uint())
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	return w.typeName(v.Type()) + "{" + strings.Join(parts, ", ") + "}"
}

// structure prints the fields that are given, and the others that are not zero.
func (w *printer) structure(v reflect.Value, given map[string]string) string {
	var parts []string
	for field, value := range v.Fields() {
		if text, ok := given[field.Name]; ok {
			parts = append(parts, field.Name+": "+text)
		} else if !value.IsZero() {
			parts = append(parts, field.Name+": "+w.constant(value))
		}
	}
	return w.typeName(v.Type()) + "{" + strings.Join(parts, ", ") + "}"
}

func (w *printer) duration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"Hour", time.Hour}, {"Second", time.Second}, {"Millisecond", time.Millisecond}} {
		if d%unit.size == 0 {
			return strings.TrimPrefix(fmt.Sprintf("%d*%s.%s", d/unit.size, w.pkg("time"), unit.name), "1*")
		}
	}
	return fmt.Sprint(int64(d))
}

func (w *printer) typeName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return w.pkg(t.PkgPath()) + "." + t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + w.typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + w.typeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[" + w.typeName(t.Key()) + "]" + w.typeName(t.Elem())
	}
	return cmp.Or(t.Name(), "any")
}
