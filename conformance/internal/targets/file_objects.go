package targets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/throughline/throughline/internal/files"
)

func checkedObject(object map[string]any) (json.RawMessage, error) {
	if o := proxyConfig(object); o.text("apiVersion") == "" || o.text("kind") == "" || o.text("metadata.name") == "" {
		return nil, errors.New("needs an apiVersion, a kind and a metadata.name")
	}
	return json.Marshal(object)
}

func (r *componentReader) objects() error {
	for i, object := range r.Objects {
		body, err := checkedObject(object)
		if err != nil {
			return fmt.Errorf("object %d %w", i+1, err)
		}
		r.c.Objects = append(r.c.Objects, body)
	}
	return nil
}

// manifests reads files and folders as kubectl apply does.
func (r *componentReader) manifests() error {
	for _, path := range r.Manifests {
		names, err := manifestsAt(r.beside(path))
		if err != nil {
			return err
		}
		for _, name := range names {
			objects, err := readManifest(name)
			if err != nil {
				return err
			}
			r.c.Manifests = append(r.c.Manifests, objects...)
		}
	}
	return nil
}

func manifestsAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s has no file whose name ends in .yaml, .yml or .json", path)
	}
	return names, err
}

func readManifest(path string) (objects []json.RawMessage, err error) {
	data, err := files.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), len(data))
	for range len(data) {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		items, isList := document["items"].([]any)
		if !isList && document != nil {
			items = []any{document}
		}
		for _, item := range items {
			object, _ := item.(map[string]any)
			body, err := checkedObject(object)
			if err != nil {
				return nil, fmt.Errorf("%s: object %d %w", path, len(objects)+1, err)
			}
			objects = append(objects, body)
		}
	}
	return objects, nil
}
