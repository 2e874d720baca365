package files

import (
	"encoding/json"
	"errors"

	kjson "sigs.k8s.io/json"
)

// DecodeStrict reads a JSON document that has no version. It refuses unknown and repeated fields.
func DecodeStrict(data []byte, v any) error {
	if err := checkFootprint(data, v); err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return locate(data, err)
	}
	faults, err := kjson.UnmarshalStrict(data, v)
	return errors.Join(append(faults, err)...)
}
