// Package files reads the documents that users bring and writes the ones that
// a run leaves, so that every format is bounded, reports faults by place, and
// is replaced atomically.
package files

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds any one document, after decompression.
const MaxSize = 512 << 20

// Read returns the file's text as UTF-8. It undoes gzip, a byte-order mark and
// UTF-16, which editors and shells add unasked.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := Text(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Text is Read for a stream.
func Text(r io.Reader) ([]byte, error) {
	data, err := readBounded(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		z, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = readBounded(z); err != nil {
			return nil, err
		}
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		err = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)
	}
	return data, err
}

// Format describes one versioned JSON format.
type Format struct {
	// Name is what messages call a document, such as "timeline".
	Name string
	// Field holds the version number, and Version is the newest one known.
	Field   string
	Version int
	// Strict refuses unknown fields. It suits formats that people edit.
	Strict bool
}

// Load reads the file at path into v.
func (f Format) Load(path string, v any) error {
	data, err := Read(path)
	if err != nil {
		return err
	}
	if err := f.Decode(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Decode reads data into v. It looks at the version first, so that a newer
// document is refused as such and not for a field that it added.
func (f Format) Decode(data []byte, v any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return fmt.Errorf("empty, but a %s was expected", f.Name)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return locate(data, err)
	}
	var version int
	if json.Unmarshal(fields[f.Field], &version) != nil || version < 1 {
		return fmt.Errorf("not a %s: it has no %q number", f.Name, f.Field)
	}
	if version > f.Version {
		return fmt.Errorf("%s %s %d is newer than this release reads (%d): upgrade throughline", f.Name, f.Field, version, f.Version)
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	if f.Strict {
		dec.DisallowUnknownFields()
	}
	return locate(data, dec.Decode(v))
}

// locate adds the line and column to a decoding error.
func locate(data []byte, err error) error {
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	var offset int
	switch {
	case err == nil:
		return nil
	case errors.As(err, &syntax):
		offset = int(syntax.Offset)
	case errors.As(err, &mistyped):
		offset = int(mistyped.Offset)
		where := "the document"
		if mistyped.Field != "" {
			where = "field " + mistyped.Field
		}
		err = fmt.Errorf("%s cannot be a JSON %s", where, mistyped.Value)
	default:
		// The decoder gives no offset for an unknown field, only its quoted name.
		name, unknown := strings.CutPrefix(err.Error(), "json: unknown field ")
		if offset = bytes.Index(data, []byte(name)) + 1; !unknown || offset == 0 {
			return err
		}
		err = fmt.Errorf("unknown field %s", name)
	}
	before := data[:min(offset, len(data))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := len(before) - bytes.LastIndexByte(before, '\n') - 1
	return fmt.Errorf("line %d, column %d: %w", line, max(column, 1), err)
}
