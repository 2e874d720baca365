package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
)

func TestBadUsageNamesItsCauseAndWritesNothing(t *testing.T) {
	u := newUser(t)
	u.write("broken.json", "{\n\"version\": 1,\n\"nme\": 1}")
	u.write("broken.yaml", "name: mine\ncommand: [sh]\nfeature: [ipv6]\n")
	for cause, args := range map[string][]string{
		"unknown command":              {"walk"},
		"unknown flag":                 {"run", "--fast"},
		"no target file":               {"run", "--target", "nativ"},
		"needs both builds":            {"run", "--from", "native:v1"},
		"either a target":              {"run", "--target", "native", "--to", "native"},
		`no tier "moon"`:               {"run", "--tier", "moon"},
		"missing closing )":            {"run", "--focus", "("},
		"label filter":                 {"run", "--label", "a &&"},
		"is not I/N":                   {"run", "--shard", "0/2"},
		"scenarios is selected":        {"run", "--focus", "^nothing"},
		"at least 1":                   {"run", "--repeat", "0"},
		"broken.json: line 3":          {"run", "--timeline", "broken.json"},
		"broken.yaml: line 3: unknown": {"doctor", "--target", "broken.yaml"},
		"not a report":                 {"run", "--baseline", "broken.json"},
		"absent.yaml":                  {"run", "--manifests", "absent.yaml"},
		"accepts 2 arg":                {"report", "diff", "one"},
		"needs one of":                 {"report"},
	} {
		u.expectText(u.run(2, args...), cause)
	}
	if entries, _ := os.ReadDir(u.dir); len(entries) != 2 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestListSelectsAndShardsDealOutEverythingOnce(t *testing.T) {
	u := newUser(t)
	names := func(args ...string) (names []string) {
		var all []listed
		if err := json.Unmarshal([]byte(u.run(0, append([]string{"list", "--json"}, args...)...)), &all); err != nil {
			t.Fatal(err)
		}
		for _, s := range all {
			names = append(names, s.Name)
		}
		return names
	}
	udp := names("--label", "udp && !ipv6")
	if !slices.Contains(udp, "udp/scale-to-zero") || slices.Contains(udp, "udp/scale-to-zero-ipv6") || slices.Contains(udp, "restart/crash") {
		t.Errorf("the label selects %v", udp)
	}
	dealt := slices.Concat(names("--label", "udp && !ipv6", "--shard", "1/2"), names("--label", "udp && !ipv6", "--shard", "2/2"))
	slices.Sort(dealt)
	if !slices.Equal(dealt, udp) {
		t.Errorf("the shards have %v", dealt)
	}
	u.expectText(u.run(0, "list", "--features"), "tcp-drain", "optional")
	u.expectText(u.run(0, "--version"), "throughline version")
	u.expectText(u.run(0, "__complete", "run", "--target", ""), "native:v1")
}
