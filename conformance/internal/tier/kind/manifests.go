package kind

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/throughline/throughline/deploy"
)

//go:embed kube-proxy.yaml
var kubeProxy []byte

// manifest is the objects of one file. Its workload, if it has one, is the last.
type manifest []*unstructured.Unstructured

func readManifest(name string) (m manifest, err error) {
	text := kubeProxy
	if name != kubeProxyManifest {
		if text, err = deploy.Files.ReadFile(name); err != nil {
			return nil, err
		}
	}
	for reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return m, nil
		}
		object := &unstructured.Unstructured{}
		if err = errors.Join(err, yaml.Unmarshal(document, &object.Object)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		m = append(m, object)
	}
}

func (m manifest) workload() workload {
	last := m[len(m)-1]
	return workload{last.GetKind(), last.GetNamespace(), last.GetName()}
}

// edit changes what the workload's pods are.
func (m manifest) edit(change func(*corev1.PodSpec)) error {
	object, path := m[len(m)-1].Object, []string{"spec", "template", "spec"}
	written, _, err := unstructured.NestedMap(object, path...)
	if err != nil {
		return err
	}
	text, err := json.Marshal(written)
	var spec corev1.PodSpec
	if err = errors.Join(err, json.Unmarshal(text, &spec)); err != nil {
		return err
	}
	change(&spec)
	if written, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&spec); err != nil {
		return err
	}
	return unstructured.SetNestedMap(object, written, path...)
}
