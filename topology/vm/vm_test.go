package vm

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnArchivePadsNamesAndContents(t *testing.T) {
	var out bytes.Buffer
	a := archive{w: &out}
	a.add("ab", []byte("hello"))
	const want = "070701" + "00000001" + "000081ed" + "00000000" + "00000000" + "00000001" + "00000000" + "00000005" +
		"00000000" + "00000000" + "00000000" + "00000000" + "00000003" + "00000000" + "ab\x00\x00\x00\x00" + "hello\x00\x00\x00"
	if out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestAKernelIsFoundWithItsModulesOrTheCauseIsNamed(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"boot/bzImage", "boot/vmlinuz-1", "boot/vmlinuz-2", "boot/vmlinuz-3", "lib/modules/2/x", "usr/lib/modules/3/x"} {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for image, want := range map[string]string{"absent": "no such file", "bzImage": "not named vmlinuz-VERSION", "vmlinuz-1": "modules are not in"} {
		if _, err := findKernel(filepath.Join(root, "boot", image)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", image, err, want)
		}
	}
	for version, want := range map[string]string{"2": root, "3": filepath.Join(root, "usr")} {
		if k, err := findKernel(filepath.Join(root, "boot", "vmlinuz-"+version)); err != nil || k.root != want || k.version != version {
			t.Errorf("%s: got %+v, %v", version, k, err)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	command := []string{"true"}
	for want, o := range map[string]Options{
		"no command":        {Accelerator: Auto, CPUs: 1, MemoryMiB: 1024},
		`"xen" is not`:      {Command: command, Accelerator: "xen", CPUs: 1, MemoryMiB: 1024},
		"given 1 and 3 MiB": {Command: command, Accelerator: KVM, CPUs: 1, MemoryMiB: 3},
	} {
		if err := o.validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
