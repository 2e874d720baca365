package targets

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// settingsFolder is within $(FILES). It has a file for each setting, as a ConfigMap's volume does.
const settingsFolder = "settings/"

// settingsSpec describes a component that is configured by a ConfigMap.
type settingsSpec struct {
	// ConfigMap is the file with the user's own, which is laid over the Defaults.
	ConfigMap string            `yaml:"configMap"`
	Defaults  map[string]string `yaml:"defaults"`
	// Fixed fit the component to the testbed, whatever the user has set. An empty one is removed.
	Fixed map[string]string `yaml:"fixed"`
	Cases []settingsCase    `yaml:"cases"`
}

// settingsCase says what follows where each setting has one of the listed values. A missing setting is empty.
type settingsCase struct {
	When     map[string][]string `yaml:"when"`
	Refuse   string              `yaml:"refuse"`
	Features []timeline.Feature  `yaml:"features"`
	Lacks    []timeline.Feature  `yaml:"lacks"`
	Fixed    map[string]string   `yaml:"fixed"`
	CNI      *cniSpec            `yaml:"cni"`
}

func (c settingsCase) holds(values map[string]string) bool {
	for key, accepted := range c.When {
		if !slices.ContainsFunc(accepted, func(value string) bool { return strings.EqualFold(value, strings.TrimSpace(values[key])) }) {
			return false
		}
	}
	return true
}

func (r *componentReader) settings() error {
	spec := r.Settings
	if spec == nil {
		return nil
	}
	values, fixed := map[string]string{}, map[string]string{}
	maps.Copy(values, spec.Defaults)
	maps.Copy(fixed, spec.Fixed)
	if spec.ConfigMap != "" {
		own, err := readConfigMap(r.beside(spec.ConfigMap))
		if err != nil {
			return err
		}
		for key, value := range own {
			values[key] = runner.Literal(value)
		}
	}
	for _, c := range spec.Cases {
		if err := checkFeatures(slices.Concat(c.Features, c.Lacks)); err != nil {
			return err
		}
		if !c.holds(values) {
			continue
		}
		if c.Refuse != "" {
			return errors.New(c.Refuse)
		}
		r.target.Features = append(without(r.target.Features, slices.Concat(c.Features, c.Lacks)...), c.Features...)
		maps.Copy(fixed, c.Fixed)
		if c.CNI != nil {
			r.CNI = c.CNI
		}
	}
	maps.Copy(values, fixed)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(validation.IsConfigMapKey(key)) > 0 {
			return fmt.Errorf("%.80q cannot be a key of a ConfigMap", key)
		}
		if value, isFixed := fixed[key]; !isFixed || value != "" {
			r.c.Files[settingsFolder+key] = r.seen(values[key])
			r.target.settings = append(r.target.settings, key+"="+values[key])
		}
	}
	return nil
}

// readConfigMap returns the data of the file's one ConfigMap.
func readConfigMap(path string) (map[string]string, error) {
	objects, err := readManifest(path)
	if err != nil {
		return nil, err
	}
	var found []corev1.ConfigMap
	var names []string
	for _, object := range objects {
		var c corev1.ConfigMap
		err := json.Unmarshal(object, &c)
		if c.Kind != "ConfigMap" {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf(`%s: the values of a ConfigMap are text, such as "true" with its quotes: %w`, path, err)
		}
		found, names = append(found, c), append(names, c.Name)
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%s must have one ConfigMap, and has %d %v", path, len(found), names)
	}
	return found[0].Data, nil
}
