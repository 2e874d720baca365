package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	kjson "sigs.k8s.io/json"
)

// Format describes one versioned JSON format.
type Format struct {
	// Name is what messages call a document, such as "timeline".
	Name string
	// Field holds the version number, and Version is the newest one known.
	Field   string
	Version int
	// Strict refuses unknown and repeated fields. It suits formats that people edit.
	Strict bool
	// Recording marks a format that grows with the length of a run. See [Limit].
	Recording bool
}

func (f Format) limit() Limit { return Limit{Size: MaxSize, Recording: f.Recording} }

// Save is WriteJSON, but refuses to write what Load would refuse for its size.
func (f Format) Save(path string, v any) error {
	text, stored, err := encode(path, v)
	if err != nil {
		return err
	}
	err = f.limit().measure(bytes.NewReader(stored))
	if err == nil {
		err = checkFootprint(text, v)
	}
	if err != nil {
		return fmt.Errorf("%s could not be read again: %w", path, err)
	}
	return Write(path, stored)
}

// Load reads the file at path into v.
func (f Format) Load(path string, v any) error {
	data, err := f.limit().Read(path)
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
	if err := checkFootprint(data, v); err != nil {
		return err
	}
	// What Throughline wrote begins with its version, which spares a large file a pass.
	if bytes.HasPrefix(data, fmt.Appendf(nil, `{%q:%d,`, f.Field, f.Version)) && f.unmarshal(data, v) == nil {
		return nil
	}
	version, err := f.version(data)
	if err != nil {
		return err
	}
	if version > f.Version {
		return fmt.Errorf("%s %s %d is newer than this release reads (%d): upgrade throughline", f.Name, f.Field, version, f.Version)
	}
	err = f.unmarshal(data, v)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mistyped {
		return locate(data, err)
	}
	return search(data, err, func(part []byte) error {
		return f.unmarshal(part, reflect.New(reflect.TypeOf(v).Elem()).Interface())
	})
}

// version decodes the version's field alone.
func (f Format) version(data []byte) (int, error) {
	field := reflect.StructField{Name: "Version", Type: reflect.TypeFor[json.RawMessage](), Tag: reflect.StructTag(fmt.Sprintf("json:%q", f.Field))}
	document := reflect.New(reflect.StructOf([]reflect.StructField{field}))
	if err := json.Unmarshal(data, document.Interface()); err != nil {
		return 0, locate(data, err)
	}
	var version int
	if json.Unmarshal(document.Elem().Field(0).Bytes(), &version) != nil || version < 1 {
		return 0, fmt.Errorf("not a %s: it has no %q number", f.Name, f.Field)
	}
	return version, nil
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
