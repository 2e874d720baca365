package kind

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheEngineIsOneThatTheUserHas(t *testing.T) {
	const wholePodman = "podman runc iptables netavark aardvark-dns"
	for _, c := range []struct {
		programs, provider, image string
		want                      Engine
	}{
		{programs: "docker runc iptables", want: docker},
		{programs: "docker podman", want: docker},
		{programs: "docker " + wholePodman, want: podman},
		{programs: "docker " + wholePodman, provider: "docker", want: docker},
		{programs: "docker " + wholePodman, image: "kindest/node", want: docker},
		{programs: "docker", provider: "podman"},
		{programs: "docker", provider: "nerdctl"},
		{programs: "runc"},
	} {
		dir := t.TempDir()
		for program := range strings.FieldsSeq(c.programs) {
			if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("PATH", dir)
		t.Setenv("KIND_EXPERIMENTAL_PROVIDER", c.provider)
		if engine, err := (Options{Image: c.image}).engine(); engine != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: the engine is %q, and the error %v", c, engine, err)
		}
	}
}
