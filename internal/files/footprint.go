package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// An entry of three bytes, such as "{},", can stand for a struct of hundreds. Decoding may take
// footprintFloor, and footprintRatio times the size of the text, which no document with content comes near.
const (
	footprintFloor = 16 << 20
	footprintRatio = 4
	// maxNesting is where encoding/json refuses a document.
	maxNesting = 10_000
	// mapOverhead is about what a map spends on an entry beside its key and value.
	mapOverhead = 32
)

// checkFootprint refuses JSON text for whose lists, maps and pointers v would need memory out of all proportion.
// It leaves faults of syntax to the decoder, which finds them before it allocates.
func checkFootprint(text []byte, v any) error {
	left := footprintFloor + footprintRatio*len(text)
	// levels has the open objects and arrays, and next is the shape of the value that is due.
	var levels []level
	next := shapes{}.of(reflect.TypeOf(v))
	var lastString []byte
	for i := 0; i < len(text) && len(levels) <= maxNesting; i++ {
		c := text[i]
		switch {
		case c == '"':
			end := stringEnd(text, i)
			lastString, i = text[i+1:end], end
		case c == '{' || c == '[':
			levels, left = append(levels, level{next, c == '['}), left-next.pointee
			if c == '[' {
				left, next = left-next.entry, next.element()
			}
		case c != ',' && c != ':' && c != '}' && c != ']', len(levels) == 0:
		case c == '}' || c == ']':
			levels = levels[:len(levels)-1]
		case c == ':' || levels[len(levels)-1].array:
			within := levels[len(levels)-1].shape
			left, next = left-within.entry, within.member(lastString)
		}
		if left < 0 {
			return at(text, i+1, fmt.Errorf("so many entries with so little in them would take more than the limit of %d MiB and %d times the text's size in memory",
				footprintFloor>>20, footprintRatio))
		}
	}
	return nil
}

type level struct {
	shape *shape
	array bool
}

// stringEnd returns the index of the quote that closes the one at start, or the length of text.
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

// shape is what decoding into one Go type allocates.
type shape struct {
	// pointee is the bytes for the value itself, and entry those for each item of a slice or map.
	pointee, entry int
	elem           *shape
	// fields are a struct's, by their names in lower case.
	fields map[string]*shape
}

// skipped is the shape of what is not decoded, or decodes itself.
var skipped = &shape{}

func (s *shape) element() *shape { return cmp.Or(s.elem, skipped) }

// member returns the shape of the field with the given name, as it stands between its quotes, or else of an element.
func (s *shape) member(quoted []byte) *shape {
	if s.fields == nil {
		return s.element()
	}
	if field := s.fields[string(quoted)]; field != nil {
		return field
	}
	name := string(quoted)
	if bytes.IndexByte(quoted, '\\') >= 0 {
		_ = json.Unmarshal([]byte(`"`+name+`"`), &name) // the decoder reports a bad escape
	}
	return cmp.Or(s.fields[fold(name)], skipped)
}

// fold gives one form to the names that encoding/json takes for the same.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// shapes has those that are known, so that a type may contain itself.
type shapes map[reflect.Type]*shape

func (known shapes) of(t reflect.Type) *shape {
	if s := known[t]; s != nil {
		return s
	}
	s := &shape{}
	known[t] = s
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
		s.pointee += int(t.Size())
	}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case kind == reflect.Slice:
		s.entry, s.elem = int(t.Elem().Size()), known.of(t.Elem())
	case kind == reflect.Map:
		s.entry, s.elem = int(t.Key().Size()+t.Elem().Size())+mapOverhead, known.of(t.Elem())
	case kind == reflect.Interface:
		s.pointee, s.entry, s.elem = 2*mapOverhead, 2*mapOverhead, s
	case kind == reflect.Struct:
		s.fields = map[string]*shape{}
		for _, f := range reflect.VisibleFields(t) {
			tagged, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && (!f.Anonymous || tagged != "") {
				s.fields[fold(cmp.Or(tagged, f.Name))] = known.of(f.Type)
			}
		}
	}
	return s
}
