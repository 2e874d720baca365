package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
)

func (u user) gzipped(text string) string {
	u.Helper()
	var stored bytes.Buffer
	z := gzip.NewWriter(&stored)
	_, err := io.WriteString(z, text)
	if err := errors.Join(err, z.Close()); err != nil {
		u.Fatal(err)
	}
	return stored.String()
}

func TestEveryFileThatUsersBringHasALimit(t *testing.T) {
	u := newUser(t)
	empty := strings.Repeat("{},", 1<<20) + "{}]}"
	aliases := "data: {a: &a " + strings.Repeat("x", 900_000) + ", b: [" + strings.Repeat("*a, ", 500) + "]}"
	u.write("report.json", `{"schema":1,"results":[`+empty)
	u.write("report.json.gz", u.gzipped(u.read("report.json")))
	u.write("timeline.json", `{"version":1,"setup":[`+empty)
	u.write("history.json", `{"version":1,"flows":[`+empty)
	u.write("saved.json", `{"schema":1,"results":[{"scenario":"a/b","tier":"netns","verdict":"pass","files":{"history":"history.json"}}]}`)
	u.write("target.yaml", "name: mine\ncommand: [sh]\nobjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, "+aliases+"}]")
	u.write("kube-proxy", "#!/bin/sh\necho Kubernetes v1.34.3\n")
	u.write("config.yaml", "kind: KubeProxyConfiguration\n"+aliases)
	u.write("map.yaml", "kind: ConfigMap\ndata:\n  config.conf: |\n    kind: KubeProxyConfiguration\n    "+aliases)
	for args, cause := range map[string]string{
		"report diff report.json report.json":                     "times the text's size in memory",
		"run --baseline report.json.gz":                           "times the file's own size",
		"run --manifests report.json.gz":                          "times the file's own size",
		"run --timeline timeline.json":                            "times the text's size in memory",
		"report recheck saved.json":                               "times the text's size in memory",
		"run --target target.yaml":                                "aliases expand to more than",
		"run --target kube-proxy:./kube-proxy,config=config.yaml": "aliases expand to more than",
		"run --target kube-proxy:./kube-proxy,config=map.yaml":    "aliases expand to more than",
		"run --target /dev/zero":                                  "not text",
		"run --baseline /dev/zero":                                "not text",
		"run --timeline /dev/zero":                                "not text",
		"run --manifests /dev/zero":                               "not text",
	} {
		u.expectText(u.run(2, strings.Fields(args)...), cause)
	}
}
