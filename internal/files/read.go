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
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// MaxSize bounds any one document, after decompression.
const MaxSize = 512 << 20

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)

// Read returns the file's text as UTF-8. It undoes gzip, a byte-order mark and
// UTF-16, which editors and shells add unasked.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > MaxSize {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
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
		if data, err = gunzip(data); err != nil {
			return nil, fmt.Errorf("compressed data: %w", err)
		}
	}
	// Every format starts with ASCII, so a zero byte there is UTF-16 without its mark.
	var unmarked transform.Transformer = transform.Nop
	switch {
	case len(data) < 2, data[0] == '{' && data[1] != 0:
		return data, nil
	case data[0] != 0 && data[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case data[0] == 0 && data[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unmarked), data)
	return data, err
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		err = errTooLarge
	}
	return data, err
}

// unmeasured is how much text gunzip keeps before it knows the size of the whole.
const unmeasured = 32 << 20

// gunzip measures a long text before it keeps it, so that a small file cannot fill the memory.
func gunzip(data []byte) ([]byte, error) {
	z, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(z, unmeasured))
	if err != nil || len(text) < unmeasured {
		return text, err
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(z, MaxSize-unmeasured+1))
	if err == nil && unmeasured+rest > MaxSize {
		err = errTooLarge
	}
	if err == nil {
		err = z.Reset(bytes.NewReader(data))
	}
	if err != nil {
		return nil, err
	}
	text = make([]byte, unmeasured+rest)
	_, err = io.ReadFull(z, text)
	return text, err
}

// Format describes one versioned JSON format.
type Format struct {
	// Name is what messages call a document, such as "timeline".
	Name string
	// Field holds the version number, and Version is the newest one known.
	Field   string
	Version int
	// Strict refuses unknown and repeated fields. It suits formats that people edit.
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
	// What Throughline wrote begins with its version, which spares a large file a pass.
	if bytes.HasPrefix(data, fmt.Appendf(nil, `{%q:%d,`, f.Field, f.Version)) && f.unmarshal(data, v) == nil {
		return nil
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
	err := f.unmarshal(data, v)
	if mistyped := new(json.UnmarshalTypeError); err == nil || errors.As(err, &mistyped) {
		return locate(data, err)
	}
	return search(data, err, func(part []byte) error {
		return f.unmarshal(part, reflect.New(reflect.TypeOf(v).Elem()).Interface())
	})
}

func (f Format) unmarshal(data []byte, v any) error {
	if !f.Strict {
		return json.Unmarshal(data, v)
	}
	faults, err := kjson.UnmarshalStrict(data, v)
	if err == nil && len(faults) > 0 {
		return faults[0]
	}
	return err
}
