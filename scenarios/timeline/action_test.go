package timeline

import (
	"reflect"
	"strings"
	"testing"
)

// A field without a constant would be missed by the linter.
func TestEveryFieldOfAnActionHasAKindThatIsValidated(t *testing.T) {
	for field := range reflect.TypeFor[Action]().Fields() {
		var a Action
		switch value := reflect.ValueOf(&a).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		default:
			value.SetInt(1)
		}
		if !strings.EqualFold(string(a.Kind()), field.Name) {
			t.Errorf("an action with %s is of the kind %q", field.Name, a.Kind())
		}
		if err := with(a).Validate(); err != nil && strings.Contains(err.Error(), "there is no action") {
			t.Errorf("%s: %v", field.Name, err)
		}
	}
}

func TestMistakesInTheLabelsOfANode(t *testing.T) {
	checkMistakes(t,
		mistake(`there is no node named "client"`, Action{LabelNode: &NodeLabels{Node: "client"}}),
		mistake(`its label "a b"`, Action{LabelNode: &NodeLabels{Node: "a", Labels: map[string]string{"a b": "c"}}}),
	)
}
