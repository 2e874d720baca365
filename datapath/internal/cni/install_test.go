package cni

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
)

func TestThePluginFollowsTheNetworkThatTheRuntimeWouldTake(t *testing.T) {
	f := Folders{Config: t.TempDir(), Programs: t.TempDir()}
	put := func(name, text string) {
		if err := os.WriteFile(filepath.Join(f.Config, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want ...string) {
		t.Helper()
		var got []string
		if err := f.Chain(Settings{BPFFS: "/sys/fs/bpf", Policy: true}); err != nil {
			t.Fatal(err)
		}
		if list, err := libcni.NetworkConfFromFile(filepath.Join(f.Config, ownFile)); err == nil {
			got = append(got, list.Name)
			for _, plugin := range list.Plugins {
				got = append(got, plugin.Network.Type)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the chain is %v, not %v", got, want)
		}
	}
	expect()
	put("20-single.conf", `{"cniVersion": "0.4.0", "name": "single", "type": "ptp"}`)
	expect("single", "ptp", Type)
	put("10-list.conflist", `{"cniVersion": "1.0.0", "name": "list", "plugins": [{"type": "ptp"}, {"type": "portmap"}]}`)
	expect("list", "ptp", "portmap", Type)
	expect("list", "ptp", "portmap", Type)

	for _, c := range []struct{ name, text, want string }{{"05-bad.conflist", "{", "05-bad.conflist"}, {"0-first.conf", "{}", "pods start without the plugin"}} {
		put(c.name, c.text)
		if err := f.Chain(Settings{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
	if err := f.Uninstall(); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(f.Config, "*")); len(left) != 4 {
		t.Errorf("the folder is left with %v", left)
	}
}
