package objects

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/deploy/crds"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Define applies the definitions of the custom resources that the timeline's controllers use.
func (w *Writer) Define(t *timeline.Timeline) error {
	if len(t.Controllers) == 0 {
		return nil
	}
	definitions, err := ownDefinitions()
	if err != nil {
		return err
	}
	if t.Runs(timeline.GatewayController) {
		more, err := gatewayDefinitions()
		if err != nil {
			return err
		}
		definitions = slices.Concat(definitions, more)
	}
	for _, definition := range definitions {
		if _, err := w.api.Apply(definition); err != nil {
			return fmt.Errorf("define a custom resource: %w", err)
		}
	}
	return nil
}

var ownDefinitions = sync.OnceValues(func() (definitions []json.RawMessage, err error) {
	names, _ := fs.Glob(crds.Files, "*.yaml") // the pattern is valid
	for _, name := range names {
		definition, err := readDefinition(crds.Files, name)
		if err != nil {
			return nil, err
		}
		definitions = append(definitions, definition)
	}
	return definitions, nil
})

func readDefinition(folder fs.FS, name string) (json.RawMessage, error) {
	manifest, err := fs.ReadFile(folder, name)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(manifest)
}
