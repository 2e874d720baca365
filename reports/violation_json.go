package reports

import (
	"bytes"
	"encoding/json"
)

// MarshalJSON says whether an outage ended only if it was timed, so that an older report does not come to claim that none did.
func (v Violation) MarshalJSON() ([]byte, error) {
	type fields Violation
	whole := struct {
		fields
		Recovered *bool `json:"recovered,omitempty"`
	}{fields: fields(v)}
	if v.OutageSeconds > 0 || v.Recovered {
		whole.Recovered = &v.Recovered
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(whole)
	return text.Bytes(), err
}
