package catalog_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestTheCatalogIsSoundAndUsesEveryFeature(t *testing.T) {
	groups := []string{"protocol", "upgrade", "restart", "service", "udp", "slices", "packet", "capacity", "subset", "gateway", "members", "policy", "connection", "node"}
	unused, names := timeline.Features(), map[string]bool{}
	for _, scenario := range catalog.All() {
		line, err := scenario.Timeline()
		if err != nil {
			t.Fatal(err)
		}
		switch group := path.Dir(line.Name); {
		case names[line.Name] || !slices.Contains(groups, group) || !strings.HasSuffix(line.Description, "."):
			t.Errorf("%s needs a name of its own in a known group, and a sentence", line.Name)
		case group == "upgrade" && !line.Swaps() && line.Build == "":
			t.Errorf("%s upgrades nothing", line.Name)
		case strings.HasSuffix(line.Name, "-ipv6") && !slices.Contains(line.Needs(), timeline.FeatureIPv6):
			t.Errorf("%s uses no IPv6", line.Name)
		}
		names[line.Name] = true
		unused = slices.DeleteFunc(unused, func(f timeline.Feature) bool { return slices.Contains(line.Needs(), f) })
	}
	// These only decide what is checked and what is waived.
	if !slices.Equal(unused, []timeline.Feature{
		timeline.FeatureGatewayAddresses, timeline.FeaturePodSource, timeline.FeaturePolicyEndPort, timeline.FeaturePolicyHairpin,
		timeline.FeatureProtocolDowngrade, timeline.FeatureSocketBalancing, timeline.FeatureUDPTracking,
	}) {
		t.Errorf("no scenario needs %v", unused)
	}
}
