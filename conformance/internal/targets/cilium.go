package targets

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/datapath/cilium"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

const ciliumNote = "cilium-bpf runs Cilium's BPF programs under Throughline's map writer, not Cilium's agent"

func parseCilium(spec string) (*Target, error) {
	dir, options, err := split(spec, "snat", subsetOption)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errors.New("give the folder with " + cilium.HostObject + " and " + cilium.SocketObject + ", as in cilium-bpf:DIR")
	}
	stated, err := netip.ParseAddr(options["snat"])
	if options["snat"] != "" && (err != nil || !stated.Is4()) {
		return nil, fmt.Errorf("snat=%s is not an IPv4 address", options["snat"])
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	traits, err := cilium.Examine(dir)
	if err != nil {
		return nil, err
	}
	if stated.IsValid() && stated != traits.SNAT {
		return nil, fmt.Errorf("%s was built with the source-NAT address %s, not %s", cilium.HostObject, traits.SNAT, stated)
	}
	for _, taken := range []network.Range{network.Pods, network.ClusterIPs, network.LoadBalancers, network.ExternalIPs} {
		if taken[0].Contains(traits.SNAT) {
			return nil, fmt.Errorf("%s was built with the source-NAT address %s, but pods or Services use %s", cilium.HostObject, traits.SNAT, taken[0])
		}
	}
	driver := proxyComponent("cilium-bpf", "Cilium's programs ("+traits.Version+")")
	driver.Command = []string{runner.CiliumRole, "--objects=" + dir, "--rules=" + string(traits.Rules), "--snat=" + traits.SNAT.String()}
	driver.ReadyURL, driver.Dump = "http://"+cilium.HealthAddress+"/healthz", []string{runner.CiliumRole, "services"}
	t := &Target{
		Label: "cilium-bpf", Version: traits.Version, Features: ciliumFeatures(traits), Deadline: defaultDeadline,
		Needs: []netns.Need{netns.BPF, netns.TCX}, Notes: []string{ciliumNote},
		Components: []runner.Component{driver},
		executable: filepath.Join(dir, cilium.HostObject),
		settings:   []string{cilium.SocketObject + " " + digest(filepath.Join(dir, cilium.SocketObject))},
	}
	if traits.NarrowNAT {
		t.Notes = append(t.Notes, "the objects of "+traits.Version+" were built with NODEPORT_PORT_MAX_NAT below 65535, "+
			"so they drop answers to flows that another build gave a higher port")
	}
	return t, t.chooseSubset(options[subsetOption])
}

// ciliumFeatures lists what the programs do under the map writer. docs/cilium-bpf.md says why each other feature is lacking.
func ciliumFeatures(traits cilium.Traits) []timeline.Feature {
	has := map[timeline.Feature]bool{
		timeline.FeatureExternalPolicy: true, timeline.FeatureHairpin: true, timeline.FeatureHealthCheck: true,
		timeline.FeatureHostNetwork: true, timeline.FeatureInternalPolicy: true, timeline.FeatureLoadBalancer: true,
		timeline.FeatureNodeClients: true, timeline.FeatureNodePortSecondary: true, timeline.FeaturePodSource: true,
		timeline.FeatureTerminating: true, timeline.FeatureHostPort: true, timeline.FeatureIPOptions: true,

		timeline.FeatureAffinity: traits.Affinity, timeline.FeatureAffinityTimeout: traits.Affinity,
		timeline.FeatureFragments: traits.Fragments, timeline.FeatureReject: traits.Reject, timeline.FeatureSourceRanges: traits.SourceRanges,
		timeline.FeatureProtocolDowngrade: traits.Rules != cilium.Blind,
	}
	return slices.DeleteFunc(timeline.Features(), func(f timeline.Feature) bool { return !has[f] })
}
