package trackrecord

import "testing"

func TestAFaultIsRecognisedOnlyWhereItIs(t *testing.T) {
	proxy := func(version, mode string) Release { return Release{"kube-proxy", mode, version} }
	old, fixed, nft := proxy("v1.31.4", "iptables"), proxy("v1.32.3", "iptables"), proxy("v1.34.3", "nftables")
	for name, c := range map[string]struct {
		seen Sighting
		want string
	}{
		"at any start of an affected release":  {Sighting{"service/shop.dns", "udp-flow-stays", "UDP", old, fixed}, "kubernetes#122740"},
		"not without a start":                  {Sighting{"service/shop.dns", "udp-flow-stays", "UDP", old, Release{}}, ""},
		"when a start's first sync comes late": {Sighting{"restart/late-resources", "connection-survives", "TCP", Release{Implementation: "kpng"}, Release{}}, "throughline:start-deletes-flows"},
		"not after its fix":                    {Sighting{"restart/udp-flows-stay", "udp-flow-stays", "UDP", fixed, fixed}, ""},
		"not for TCP":                          {Sighting{"udp/scale-to-zero", "udp-leaves-removed-backend", "TCP", fixed, Release{}}, ""},
		"not by another rule":                  {Sighting{"udp/scale-to-zero", "source-is-kept", "UDP", fixed, Release{}}, ""},
		"not before it came":                   {Sighting{"udp/scale-to-zero", "udp-leaves-removed-backend", "UDP", old, Release{}}, ""},
		"in the other family":                  {Sighting{"udp/scale-to-zero-ipv6", "udp-leaves-removed-backend", "UDP", fixed, Release{}}, "kubernetes#139628"},
		"not in a user's own proxy":            {Sighting{"udp/scale-to-zero", "udp-leaves-removed-backend", "UDP", Release{Version: "1.32.3"}, Release{}}, ""},
		"not in another mode":                  {Sighting{"connection/strays", "stray-segments-do-no-harm", "TCP", fixed, Release{}}, ""},
		"at a change of mode":                  {Sighting{"upgrade/rolling", "restart-refuses-nothing", "TCP", nft, old}, "throughline:mode-change-gap"},
		"not at a change of version":           {Sighting{"upgrade/rolling", "restart-refuses-nothing", "TCP", fixed, old}, ""},
	} {
		if got := Match(c.seen); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
