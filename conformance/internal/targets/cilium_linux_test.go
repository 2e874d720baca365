package targets_test

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/datapath/cilium/ciliumtest"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

func standIn(t *testing.T, minor int) string {
	return "cilium-bpf:" + ciliumtest.Folder(t, ciliumtest.Object(minor))
}

// builtWith returns a stand-in that has another source-NAT address.
func builtWith(t *testing.T, snat string) string {
	old, with := netip.MustParseAddr(ciliumtest.SNAT).AsSlice(), netip.MustParseAddr(snat).AsSlice()
	return "cilium-bpf:" + ciliumtest.Folder(t, bytes.ReplaceAll(ciliumtest.Object(17), old, with))
}

func TestBadCiliumTargets(t *testing.T) {
	sound := standIn(t, 17)
	for spec, cause := range map[string]string{
		"cilium-bpf":                              "give the folder",
		"cilium-bpf:" + t.TempDir():               "bpf_host.o",
		"cilium-bpf:" + ciliumtest.Folder(t, nil): "not a BPF object",
		sound + ",snat=::1":                       "snat=::1 is not an IPv4 address",
		sound + ",snat=192.0.2.1":                 "built with the source-NAT address 192.0.2.9, not 192.0.2.1",
		sound + ",mode=dsr":                       "unknown option",
		builtWith(t, "198.19.1.2"):                "pods or Services use 198.19.0.0/16",
	} {
		if _, err := targets.Parse(spec); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", spec, err, cause)
		}
	}
}

func TestCiliumsDriverUnderTraffic(t *testing.T) {
	all := catalog.All()
	for _, c := range []struct {
		name, scenario string
		options        engine.Options
		broken, waived timeline.Promise
	}{
		{"1.16 mixes protocols", "protocol/tcp-and-udp-on-one-port", engine.Options{Target: standIn(t, 16)}, timeline.Separation, ""},
		{"1.17 does not", "protocol/tcp-and-udp-on-one-port", engine.Options{Target: standIn(t, 17) + ",snat=" + ciliumtest.SNAT}, "", ""},
		{"a node has the source-NAT address", "service/node-port", engine.Options{Target: builtWith(t, "198.18.0.1")}, "", ""},
		{"connected sockets leave a backend", "udp/backend-removed", engine.Options{Target: standIn(t, 18)}, "", ""},
		{"ANY is kept", "upgrade/rolling", engine.Options{From: standIn(t, 16), To: standIn(t, 17)}, "", ""},
		{"maps with other names and flags are shared", "upgrade/rolling", engine.Options{From: standIn(t, 17), To: standIn(t, 19)}, "", ""},
		{"a downgrade breaks protocols", "upgrade/service-made-on-new-build", engine.Options{From: standIn(t, 16), To: standIn(t, 17)}, "", timeline.Continuity},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e, err := engine.New(t.Context(), c.options)
			if err != nil {
				t.Fatal(err)
			}
			scenario := all[slices.IndexFunc(all, func(s *scenarios.Scenario) bool { return s.Name() == c.scenario })]
			result, err := e.Run(t.Context(), engine.Case{Name: c.scenario, Scenario: scenario}, func(int, string) {})
			if err != nil {
				t.Fatal(err)
			}
			broke := slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise == c.broken })
			if c.broken == "" && result.Verdict != reports.Pass || c.broken != "" && !broke {
				t.Errorf("got %s %s with %+v, want %q broken", result.Verdict, result.Reason, result.Violations, c.broken)
			}
			if waived := slices.ContainsFunc(result.Waivers, func(w reports.Waiver) bool { return w.Promise == c.waived }); waived != (c.waived != "") {
				t.Errorf("got the waivers %+v, want %q waived", result.Waivers, c.waived)
			}
			if !slices.ContainsFunc(result.Notes, func(note string) bool { return strings.Contains(note, "not Cilium's agent") }) {
				t.Errorf("the notes %q do not say what ran", result.Notes)
			}
		})
	}
}
