package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
)

// locate adds the line and column to a decoding error that knows its offset.
func locate(data []byte, err error) error {
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		return at(data, int(syntax.Offset), err)
	case errors.As(err, &mistyped):
		where := "the document"
		if mistyped.Field != "" {
			where = "field " + mistyped.Field
		}
		return at(data, int(mistyped.Offset), fmt.Errorf("%s cannot be a JSON %s", where, mistyped.Value))
	}
	return err
}

// at places err at the last byte before offset.
func at(data []byte, offset int, err error) error {
	before := data[:min(offset, len(data))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := len(before) - bytes.LastIndexByte(before, '\n') - 1
	return fmt.Errorf("line %d, column %d: %w", line, max(column, 1), err)
}

// maxSearched is the largest document that search decodes over and over.
const maxSearched = 1 << 20

// search adds the place to an error that has no offset, such as an unknown field
// or a value that refuses its text. The member at fault ends the shortest part
// of the document for which decode gives the same error.
func search(data []byte, err error, decode func(part []byte) error) error {
	if len(data) > maxSearched {
		return err
	}
	all := members(data)
	i := sort.Search(len(all), func(i int) bool {
		part := slices.Clone(data[:all[i].end])
		for open := all[i].open; open != nil; open = open.outer {
			part = append(part, open.closer)
		}
		again := decode(part)
		return again != nil && again.Error() == err.Error()
	})
	if i == len(all) {
		return err
	}
	return at(data, all[i].start+1, err)
}

// member is a field or an array item, up to the end of its value's first token.
type member struct {
	start, end int
	open       *bracket
}

// bracket is an object or array that is not yet closed.
type bracket struct {
	closer byte
	outer  *bracket
}

// members lists the members of a valid document, at every depth, in order.
func members(data []byte) []member {
	var all []member
	var open *bracket
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	for {
		start := len(data) - len(bytes.TrimLeft(data[dec.InputOffset():], ", \t\r\n"))
		token, err := dec.Token()
		if _, isText := token.(string); isText && open != nil && open.closer == '}' {
			token, err = dec.Token() // the name's value
		}
		switch {
		case err != nil:
			return all
		case token == json.Delim('{'):
			open = &bracket{'}', open}
		case token == json.Delim('['):
			open = &bracket{']', open}
		case token == json.Delim('}') || token == json.Delim(']'):
			open = open.outer
			continue
		}
		all = append(all, member{start, int(dec.InputOffset()), open})
	}
}
