package targets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throughline/throughline/internal/files"
)

func decodeFile(path string) (*file, map[string]int, error) {
	data, err := files.ReadYAML(path)
	if errors.Is(err, files.ErrNotText) || errors.Is(err, files.ErrTooLarge) {
		return nil, nil, fmt.Errorf("%w; to run a program, write a target file that names it as its command", err)
	}
	if err != nil {
		return nil, nil, err
	}
	f, lines, err := decode(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, lines, nil
}

// decode returns a target file with the line of each of its fields.
func decode(data []byte) (*file, map[string]int, error) {
	root, index, err := onlyDocument(data)
	if err != nil {
		return nil, nil, plain(err)
	}
	lines := map[string]int{}
	noteLines(lines, "", root)
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		var format int
		if key.Value == "format" && (value.Decode(&format) != nil || format < 1 || format > fileFormat) {
			return nil, nil, fmt.Errorf("line %d: this release reads the formats 1 to %d, not %.20q: upgrade throughline", key.Line, fileFormat, value.Value)
		}
		for k := 0; key.Value == "components" && k < len(value.Content); k++ {
			noteLines(lines, fmt.Sprintf("components[%d].", k), value.Content[k])
		}
	}
	var f file
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for range index + 1 {
		if err := decoder.Decode(&f); err != nil {
			return nil, nil, plain(err)
		}
	}
	return &f, lines, nil
}

func noteLines(lines map[string]int, prefix string, mapping *yaml.Node) {
	lines[prefix] = mapping.Line
	for i := 0; i < len(mapping.Content); i += 2 {
		lines[prefix+mapping.Content[i].Value] = mapping.Content[i].Line
	}
}

// onlyDocument returns the one document that is not empty, and how many come before it.
func onlyDocument(data []byte) (root *yaml.Node, index int, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for i := range len(data) + 1 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		switch node := document.Content[0]; {
		case node.Tag == "!!null":
		case root != nil:
			return nil, 0, fmt.Errorf("line %d: a target file has one document, and this is a second", node.Line)
		case node.Kind != yaml.MappingNode:
			return nil, 0, fmt.Errorf("line %d: a target file is a mapping with a name and a command", node.Line)
		default:
			root, index = node, i
		}
	}
	if root == nil {
		return nil, 0, errors.New("empty, but a target file needs a name and a command")
	}
	return root, index, nil
}

var (
	unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongType    = regexp.MustCompile(`cannot unmarshal !!\w+ ?(.*) into (\S+)`)
)

// plain rewords the YAML library's errors, which speak of Go's types.
func plain(err error) error {
	var mistyped *yaml.TypeError
	if !errors.As(err, &mistyped) {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	text := unknownField.ReplaceAllString(mistyped.Errors[0], `unknown field "$1"`)
	if match := wrongType.FindStringSubmatch(text); match != nil {
		wanted := "a single value"
		switch goType := match[2]; {
		case strings.HasPrefix(goType, "[]"):
			wanted = "a list, such as [a, b],"
		case strings.HasPrefix(goType, "map["), strings.HasPrefix(goType, "targets."):
			wanted = "a mapping"
		}
		text = strings.Replace(text, match[0], strings.TrimSuffix(wanted+" was expected, not "+match[1], ", not "), 1)
	}
	return errors.New(text)
}
