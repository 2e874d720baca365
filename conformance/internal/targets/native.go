package targets

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/internal/version"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

const (
	// subsetOption gives any target the native subset controller, with that strategy.
	subsetOption  = "subset"
	defaultSubset = "steady"
	// controllerHealth is where a controller says whether it has done its first full sync.
	controllerHealth = "127.0.0.1:10257"
)

// nativeOption is an option of the native target, with the agent's flag for it.
type nativeOption struct {
	flag, kind string
	check      func(string) error
}

func checks[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

var nativeOptions = map[string]nativeOption{
	"proto-diff":   {"--bpf-lb-proto-diff", "true or false", checks(strconv.ParseBool)},
	"clsact":       {"--clsact", "true or false", checks(strconv.ParseBool)},
	"max-flows":    {"--max-flows", "a number", checks(strconv.Atoi)},
	"max-services": {"--max-services", "a number", checks(strconv.Atoi)},
	"max-backends": {"--max-backends", "a number", checks(strconv.Atoi)},
	"udp-timeout":  {"--udp-timeout", "a duration", checks(time.ParseDuration)},
	"tcp-timeout":  {"--tcp-timeout", "a duration", checks(time.ParseDuration)},

	"preallocate-flows": {"--preallocate-flows", "true or false", checks(strconv.ParseBool)},
}

var nativeFeatures = []timeline.Feature{
	timeline.FeatureAffinity, timeline.FeatureAffinityTimeout, timeline.FeatureExternalIPs, timeline.FeatureExternalPolicy,
	timeline.FeatureFragments, timeline.FeatureGateway, timeline.FeatureGatewayAddresses, timeline.FeatureGatewayTCP, timeline.FeatureGatewayUDP,
	timeline.FeatureGatewayMethods, timeline.FeatureGatewayPorts, timeline.FeatureGatewayQueries, timeline.FeatureGatewayTLS, timeline.FeatureGatewayTLSTerminate,
	timeline.FeatureHairpin, timeline.FeatureHealthCheck, timeline.FeatureHostNetwork, timeline.FeatureHostPort, timeline.FeatureICMPErrors,
	timeline.FeatureInspect, timeline.FeatureInternalPolicy, timeline.FeatureIPOptions, timeline.FeatureIPv6, timeline.FeatureLoadBalancer,
	timeline.FeatureMembers, timeline.FeatureNodeClients, timeline.FeatureNodePortLoopback, timeline.FeatureNodePortSecondary,
	timeline.FeaturePodSource, timeline.FeaturePolicy, timeline.FeaturePolicyClient, timeline.FeaturePolicyRevoke,
	timeline.FeatureProtocolDowngrade, timeline.FeatureReject, timeline.FeatureSCTP, timeline.FeatureSourceRanges,
	timeline.FeatureTCPDrain, timeline.FeatureTerminating, timeline.FeatureUDPTracking,
	timeline.FeatureAnySourcePort, timeline.FeatureFirewall, timeline.FeatureFragmentOrder, timeline.FeatureRangesByFamily, timeline.FeatureTopologyNode, timeline.FeatureTopologyZone,
	timeline.FeatureProxyHealth, timeline.FeaturePolicyEndPort, timeline.FeaturePolicyHairpin, timeline.FeaturePolicyPodBlocks,
}

func parseNative(spec string) (*Target, error) {
	generation, options, err := split(spec, append(slices.Sorted(maps.Keys(nativeOptions)), subsetOption)...)
	if err != nil {
		return nil, err
	}
	generation = cmp.Or(generation, "v3")
	if !slices.Contains([]string{"v1", "v2", "v3"}, generation) {
		return nil, fmt.Errorf("the generation %q is not v1, v2 or v3", generation)
	}
	agent := proxyComponent("throughline-agent", "native:"+generation)
	agent.Native, agent.Command, agent.Dump = true, []string{runner.AgentRole, "--generation=" + generation}, []string{runner.AgentRole, "services"}
	agent.Admission = admission(false)
	agent.Inspect = map[string][]string{}
	for _, query := range []string{"services", "flows", "usage", "metrics", "prepare-downgrade", "policies"} {
		agent.Inspect[query] = []string{runner.AgentRole, query}
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if key == subsetOption {
			continue
		}
		option, value := nativeOptions[key], options[key]
		if option.check(value) != nil {
			return nil, fmt.Errorf("%s=%s is not %s", key, value, option.kind)
		}
		agent.Build, agent.Command = agent.Build+","+key+"="+value, append(agent.Command, option.flag+"="+value)
	}
	t := &Target{
		Label: agent.Build, Version: version.String(), Features: nativeFeatures, Deadline: defaultDeadline, Needs: []netns.Need{netns.BPF, netns.TC},
		Components: []runner.Component{
			agent, nativeController(timeline.PolicyRole), nativeController(timeline.GatewayRole), nativeController(timeline.MembersRole), nativeController(timeline.SubsetRole),
		},
	}
	t.executable, _ = os.Executable() // without it, the report has no digest
	return t, t.chooseSubset(options[subsetOption])
}

// admission is the agent's network plugin, as --install-cni would chain it.
func admission(policy bool) *runner.Admission {
	return &runner.Admission{
		Command: []string{runner.AgentRole, "cni"},
		Config:  fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "throughline", "bpffs": "$(BPFFS)", "policy": %t}]}`, policy),
	}
}

// nativeController is one of the project's own controllers.
func nativeController(role timeline.Role) runner.Component {
	c := runner.Component{
		Component: history.Component{Name: timeline.ReservedPrefix + string(role), Roles: []timeline.Role{role}, Native: true},
		Build:     "the " + string(role) + " controller", ReadyURL: "http://" + controllerHealth + "/healthz",
		Command: []string{runner.ControllerRole, string(role), "--kubeconfig=$(KUBECONFIG)", "--health-address=" + controllerHealth},
	}
	if role == timeline.GatewayRole {
		c.ControllerName = history.NativeGatewayController
		c.Command = append(c.Command, "--proxy-address=$(NODE_IPS)", "--address-range="+objects.Join(network.ExternalIPs[:]))
	}
	return c
}

// chooseSubset takes the option's value, which may be empty.
func (t *Target) chooseSubset(strategy string) error {
	if strategy == "" {
		return nil
	}
	t.Subset, t.Label = strategy, t.Label+","+subsetOption+"="+strategy
	if !t.has(timeline.SubsetRole) {
		t.Components = append(t.Components, nativeController(timeline.SubsetRole))
	}
	_, err := subset.Named(strategy)
	return err
}

// fitNative gives the build's native components the settings that depend on the job.
func fitNative(build runner.Build, job *runner.Job) error {
	distributesPolicy := slices.ContainsFunc(build, func(c runner.Component) bool { return c.Native && c.Has(timeline.PolicyRole) })
	for i := range build {
		switch c := &build[i]; {
		case !c.Native:
		case c.PerNode && distributesPolicy:
			// Traffic that gets through cannot show that policy has begun to be enforced, so readiness must.
			c.Roles, c.ReadyURL = append(slices.Clip(c.Roles), timeline.PolicyRole), "http://127.0.0.1:10256/healthz"
			c.Command, c.Admission = append(slices.Clip(c.Command), "--policy"), admission(true)
		case c.Has(timeline.SubsetRole):
			flags, err := provider.ControllerFlags(job)
			if err != nil {
				return err
			}
			c.Build, c.ReadyURL = "the "+job.Subset+" controller", ""
			c.Command = append([]string{runner.ControllerRole, "--kubeconfig=$(KUBECONFIG)", "--cloud=$(CLOUD_API)"}, flags...)
		}
	}
	return nil
}
