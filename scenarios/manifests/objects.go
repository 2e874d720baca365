package manifests

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

type objectKey struct{ namespace, name string }

func (k objectKey) String() string { return k.namespace + "/" + k.name }

func (k objectKey) compare(other objectKey) int {
	return cmp.Or(cmp.Compare(k.namespace, other.namespace), cmp.Compare(k.name, other.name))
}

// defined is an object with the place that defines it.
type defined[T any] struct {
	object T
	file   string
	line   int
}

// define adds an object. It may come twice, but only the same: nothing says which version is meant.
func define[T any](in map[objectKey]defined[T], key objectKey, object T, file string, at value) {
	earlier, exists := in[key]
	if !exists {
		in[key] = defined[T]{object, file, at.place.Line}
	} else if !reflect.DeepEqual(earlier.object, object) {
		at.fail("differs from the one of the same name in %s, line %d: keep one, or give them their namespaces", earlier.file, earlier.line)
	}
}

func (l *loader) readDocument(root *yaml.Node) error { return l.readObject(root, "") }

// readObject reads an object or a list of them. The items of a typed list, such as a ServiceList, have an implied kind.
func (l *loader) readObject(n *yaml.Node, implied string) error {
	v := rootValue(n)
	switch {
	case v.empty():
		return nil
	case v.node.Kind == yaml.SequenceNode:
		return l.readList(v, implied)
	case v.node.Kind != yaml.MappingNode:
		v.fail("a Kubernetes object was expected, not the text %.40q: use kubectl get with -o yaml or -o json", v.node.Value)
		return v.err()
	}
	version, kind := v.field("apiVersion").text(), cmp.Or(v.field("kind").text(), implied)
	group, _, grouped := strings.Cut(version, "/")
	core := !grouped || group == "core" || group == ""
	switch {
	case kind == "" && version != "" && v.field("items").present():
		v.field("kind").fail("is missing, and kubectl writes it after a list's items: is the file cut short?")
	case strings.HasSuffix(kind, "List") && !v.field("metadata").field("continue").empty():
		v.field("metadata").field("continue").fail("says that this is one page of a longer list: save the whole list")
	case (kind == "" || strings.HasSuffix(kind, "List")) && v.field("items").present():
		if !core && group != discoveryGroup && kind != "" {
			l.passedOver[printable(kind+"."+group)]++
			break
		}
		return l.readList(v.field("items"), strings.TrimSuffix(kind, "List"))
	case kind == "" && (v.field("metadata").present() || v.field("spec").present()):
		v.field("kind").want(`the object's kind, such as "Service"`)
	case kind == "":
		l.passedOver["document without a kind"]++
	case core && kind == "Service":
		l.addService(v)
	case core && kind == "Endpoints":
		l.addEndpoints(v)
	case core && kind == "Node":
		l.addNode(v)
	case (core || group == discoveryGroup) && kind == "EndpointSlice":
		l.addSlice(v)
	case strings.ContainsFunc(kind, notInKind):
		v.field("kind").want("a word of ASCII letters and digits")
	case core && strings.EqualFold(kind, "Service"):
		v.field("kind").want(`spelled "Service"`)
	case kind == "Service":
		l.passedOver[printable(kind+"."+group)]++
	case kind != "List":
		l.passedOver[printable(kind)]++
	}
	return v.err()
}

func notInKind(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-'
}

func (l *loader) readList(list value, implied string) error {
	items := list.items()
	if err := list.err(); err != nil {
		return err
	}
	for _, item := range items {
		if err := l.readObject(item.place, implied); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) addService(v value) {
	v.subject = "Service"
	metadata := v.field("metadata")
	key := objectKey{name: label(metadata.field("name")), namespace: namespaceOf(metadata)}
	v.subject = "Service " + key.String()
	define(l.services, key, readService(v), l.file, v)
	if len(l.services) > l.limits.services {
		v.fail("more than the limit of %d Services", l.limits.services)
	}
}

func (l *loader) addSlice(v value) {
	v.subject = "EndpointSlice"
	metadata := v.field("metadata")
	key := objectKey{name: metadata.field("name").text(), namespace: namespaceOf(metadata)}
	if key.name != "" {
		v.subject += " " + printable(key.String())
	} else { // the API would generate one
		key.name = fmt.Sprintf("#%d", len(l.slices))
	}
	define(l.slices, key, readSlice(v), l.file, v)
}

func (l *loader) addEndpoints(v value) {
	v.subject = "Endpoints"
	metadata := v.field("metadata")
	key := objectKey{name: metadata.field("name").text(), namespace: namespaceOf(metadata)}
	v.subject += " " + printable(key.String())
	define(l.legacy, key, readEndpoints(v), l.file, v)
}

func namespaceOf(metadata value) string {
	if namespace := metadata.field("namespace"); namespace.text() != "" {
		return label(namespace)
	}
	return "default"
}

// label reads a name that must be a DNS label.
func label(v value) string {
	if len(validation.IsDNS1123Label(v.text())) > 0 {
		v.want("1 to 63 lower-case letters, digits and dashes")
	}
	return v.text()
}
