package kubeapi

import (
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
)

// withDefaults returns a value with the schema's defaults in the place of what is missing, or is null and may not be.
// Such a null is dropped from an object if it has no default. Kubernetes' own package for this links all of CEL.
func withDefaults(value any, s *structural.Structural) any {
	if s == nil {
		return value
	}
	if value == nil && !s.Nullable {
		value = runtime.DeepCopyJSONValue(s.Default.Object)
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = withDefaults(item, s.Items)
		}
	case map[string]any:
		for name, property := range s.Properties {
			if _, present := value[name]; !present && property.Default.Object != nil {
				value[name] = runtime.DeepCopyJSONValue(property.Default.Object)
			}
		}
		for name, field := range value {
			inner := schemaOfField(s, name)
			if value[name] = withDefaults(field, inner); value[name] == nil && inner != nil && !inner.Nullable {
				delete(value, name)
			}
		}
	}
	return value
}

func schemaOfField(s *structural.Structural, name string) *structural.Structural {
	if property, declared := s.Properties[name]; declared {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}
