package manifests

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/internal/files"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// itemsOf returns the objects of a YAML List, each as JSON.
func itemsOf(t *testing.T, list string) []string {
	t.Helper()
	var parsed struct{ Items []json.RawMessage }
	if err := json.Unmarshal(must(yaml.YAMLToJSON([]byte(list))), &parsed); err != nil {
		t.Fatal(err)
	}
	var items []string
	for _, item := range parsed.Items {
		items = append(items, string(item))
	}
	return items
}

func compressed(t *testing.T, text string) string {
	t.Helper()
	var buf bytes.Buffer
	z := gzip.NewWriter(&buf)
	must(z.Write([]byte(text)))
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestEveryWayOfSavingGivesTheSameCases(t *testing.T) {
	clean := sample(t, "cluster.yaml")
	items := itemsOf(t, clean)
	var documents []string
	for _, item := range items {
		documents = append(documents, string(must(yaml.JSONToYAML([]byte(item)))))
	}
	reversed := slices.Clone(documents)
	slices.Reverse(reversed)
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",\n") + "]}"
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
		return must(unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
	}
	typed := func(kind string, items []string) string {
		bare := strings.NewReplacer(`"kind":"`+kind+`",`, "", `"apiVersion":"v1",`, "").Replace(strings.Join(items, ","))
		return `{"apiVersion": "v1", "kind": "` + kind + `List", "items": [` + bare + "]}\n"
	}
	want := asJSON(t, casesOf(t, clean))
	for name, text := range map[string]string{
		"documents":               strings.Join(documents, "---\n"),
		"another order":           strings.Join(reversed, "---\n"),
		"empty documents":         "---\n---\n" + strings.Join(documents, "...\n--- # next\n# nothing\n---\nnull\n---\n{}\n---\n") + "---",
		"saved twice":             clean + "---\n" + clean,
		"other kinds":             clean + "---\nkind: Secret\napiVersion: v1\n---\nkind: Service\napiVersion: serving.knative.dev/v1\nspec: {}\n",
		"helm's preamble":         "Pulled: charts.example.com/game:1.0\nDigest: sha256:00\n---\n" + clean,
		"CRLF":                    strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":         "\uFEFF" + clean,
		"joined files with marks": "\uFEFF" + strings.Join(documents, "\uFEFF---\n"),
		"Latin-1 comment":         "# caf\xe9\n" + clean,
		"UTF-16":                  utf16(unicode.LittleEndian, unicode.UseBOM, clean),
		"UTF-16 without a mark":   utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean),
		"UTF-16 JSON":             utf16(unicode.BigEndian, unicode.UseBOM, list),
		"gzip":                    compressed(t, clean),
		"YAML 1.1 booleans":       strings.NewReplacer(": true", ": yes", ": false", ": Off").Replace(clean),
		"JSON":                    list,
		"JSON with escapes":       strings.Replace(list, `"kind": "List"`, "\t"+`"note": "\ud83d\ude00\/", "kind": "\u004cist"`, 1),
		"JSON with 443.0":         strings.ReplaceAll(list, `"port":443`, `"port":443.0`),
		"JSON lines":              strings.Join(items, "\n"),
		"JSON array":              "[" + strings.Join(items, ",") + "]",
		"JSON documents":          strings.Join(items, "\n---\n"),
		"a list in a list":        `{"kind": "List", "items": [` + list + `, {"kind": "List", "items": []}]}`,
		"typed lists":             typed("Service", items[:5]) + typed("EndpointSlice", items[5:8]) + typed("Node", items[8:]),
	} {
		t.Run(name, func(t *testing.T) {
			if got := asJSON(t, casesOf(t, text)); got != want {
				t.Errorf("the cases differ from those of the clean file:\n%s", got)
			}
		})
	}
}

func TestDefaultsAndAliasesChangeNothing(t *testing.T) {
	want := asJSON(t, casesOf(t, web("type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80}]")))
	for name, text := range map[string]string{
		"defaults": `
apiVersion: v1
kind: Service
metadata: {name: web, namespace: default, annotations: {}, creationTimestamp: null}
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: true
  clusterIP: ""
  externalIPs: []
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  loadBalancerIP:
  loadBalancerSourceRanges: []
  publishNotReadyAddresses: false
  ports: [{name: "", port: 80, protocol: TCP, targetPort: 80, nodePort: 0}]
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}
status: {loadBalancer: {}}
`,
		"aliases": `
kind: List
base: &base {type: NodePort, sessionAffinity: None}
sticky: &sticky {sessionAffinity: ClientIP}
port: &port 80
items:
- kind: Service
  metadata: {name: web}
  spec: {<<: [*sticky, *base], type: LoadBalancer, ports: [{port: *port}]}
`,
	} {
		if got := asJSON(t, casesOf(t, text)); got != want {
			t.Errorf("%s: the cases differ:\n got %s\nwant %s", name, got, want)
		}
	}
}

func writeAll(t *testing.T, contents map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		if err := files.Write(filepath.Join(dir, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFolder(t *testing.T) {
	clean := sample(t, "cluster.yaml")
	items := itemsOf(t, clean)
	dir := writeAll(t, map[string]string{
		"services.YAML":          strings.Join(items[:5], "\n---\n"),
		"deep/er/slices.json.gz": compressed(t, strings.Join(items[5:8], "\n")),
		".store/nodes":           strings.Join(items[8:], "\n"),
		"empty.yml":              "",
		"values.yaml":            "replicas: 2",
		"README.md":              "# Not: [YAML",
		".git/broken.yaml":       "{",
		"._services.yaml":        "\x00\x05",
	})
	link := filepath.Join(t.TempDir(), "link")
	for from, to := range map[string]string{link: dir, filepath.Join(dir, "nodes.yaml"): ".store/nodes"} {
		if err := os.Symlink(to, from); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{dir, link} {
		c := must(Load(nil, path))
		if asJSON(t, c.Cases()) != asJSON(t, casesOf(t, clean)) {
			t.Errorf("the cases of %s differ from those of one file", path)
		}
		wantList(t, "notes", c.Notes(), "Read 5 Services, 3 EndpointSlices and 2 Nodes.",
			"Files that are no manifests, passed over: "+path+"/empty.yml, "+path+"/values.yaml.",
			"Files without a .yaml, .yml or .json name, passed over: "+path+"/README.md.")
	}
}

func TestErrorsNameTheirFiles(t *testing.T) {
	dir := writeAll(t, map[string]string{"a.yaml": web("ports: [{port: 80}]"), "b/c.yaml": "\n" + web("ports: [{port: 81}]")})
	_, err := Load(nil, dir)
	wantError(t, err, fmt.Sprintf("%s/b/c.yaml: line 3, column 1: Service default/web: differs from the one of the same name in %[1]s/a.yaml, line 2", dir))
	_, err = Load(nil, filepath.Join(dir, "missing.yaml"))
	wantError(t, err, "missing.yaml: no such file")
	_, err = Load(nil, t.TempDir())
	wantError(t, err, "empty, but Kubernetes Services were expected")
}

func TestNotesListWhatBelongsToNoCase(t *testing.T) {
	c := must(loadText(sample(t, "chart.yaml") + webSlice("lost", "{port: 80}", 1) + "---\n{apiVersion: serving.knative.dev/v1, kind: Service}"))
	wantList(t, "notes", c.Notes(), "Read 2 Services, 1 EndpointSlice and 0 Nodes.",
		"EndpointSlices that belong to none of the Services: default/lost.",
		"Passed over: ConfigMap (1), Deployment (1), Service.serving.knative.dev (1).")
}
