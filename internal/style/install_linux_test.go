package style_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runWith runs a command in the repository's root. The scripts stand in for programs, and note their calls, which it returns.
func runWith(t *testing.T, scripts map[string]string, command ...string) (calls string, err error) {
	t.Helper()
	dir := t.TempDir()
	scripts["id"] = "echo 0"
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho "+name+" \"$@\" >>"+dir+"/calls\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"env", "make"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("env", command...)
	cmd.Dir, cmd.Env = "../..", []string{"PATH=" + dir}
	said, err := cmd.CombinedOutput()
	t.Logf("%s", said)
	noted, _ := os.ReadFile(dir + "/calls") // there may be none
	return string(noted), err
}

func TestKindToolsLeavesARunningDockerAlone(t *testing.T) {
	// Docker's own packages bring runc, so dpkg knows no package of that name.
	calls, err := runWith(t, map[string]string{"docker": "", "runc": "", "mmdebstrap": "", "apt-get": "", "dpkg-query": "exit 1"}, "make", "kind-tools")
	if err != nil || regexp.MustCompile(`apt-get install.*(runc|podman)`).MatchString(calls) {
		t.Errorf("%v, after these calls:\n%s", err, calls)
	}
}

func TestKindToolsInstallsOnlyTheProgramsThatAreMissing(t *testing.T) {
	calls, err := runWith(t, map[string]string{"docker": "exit 1", "runc": "", "mmdebstrap": "", "apt-get": "", "dpkg-query": "exit 1"}, "make", "kind-tools")
	if err != nil || !regexp.MustCompile(`apt-get install.* podman`).MatchString(calls) || strings.Contains(calls, "runc") {
		t.Errorf("%v, after these calls:\n%s", err, calls)
	}
}

func TestAnInstallationThatWouldRemoveAPackageFails(t *testing.T) {
	conflict := `case "$*" in *--no-remove*) exit 100;; esac`
	if calls, err := runWith(t, map[string]string{"apt-get": conflict}, "mk/install", "no-such-program=conflicting"); err == nil || !strings.Contains(calls, " conflicting") {
		t.Errorf("%v, after these calls:\n%s", err, calls)
	}
}

func TestOnlyOneScriptInstallsPackages(t *testing.T) {
	files, _ := filepath.Glob("../../mk/*.mk") // the pattern is valid
	for _, file := range append(files, "../../Makefile", "../../.ci/run") {
		text, err := os.ReadFile(file)
		if found := regexp.MustCompile(`(apt|apt-get|dpkg) .*(install|remove|purge|upgrade)`).Find(text); err != nil || found != nil {
			t.Errorf("%s has %q (%v); use mk/install, which removes no package", file, found, err)
		}
	}
}
