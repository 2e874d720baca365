package targets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proxyMode is what one of kube-proxy's modes needs and gives.
type proxyMode struct {
	needs    []netns.Need
	programs []Program
	dump     []string
	// features are those beyond what every mode has.
	features []timeline.Feature
}

var (
	proxyFeatures = []timeline.Feature{
		timeline.FeatureAffinity, timeline.FeatureAffinityTimeout, timeline.FeatureExternalIPs, timeline.FeatureExternalPolicy,
		timeline.FeatureFragments, timeline.FeatureHairpin, timeline.FeatureHealthCheck, timeline.FeatureHostNetwork, timeline.FeatureICMPErrors,
		timeline.FeatureInternalPolicy, timeline.FeatureIPOptions, timeline.FeatureIPv6, timeline.FeatureLoadBalancer, timeline.FeatureNodeClients,
		timeline.FeaturePodSource, timeline.FeatureProtocolDowngrade, timeline.FeatureReject, timeline.FeatureSCTP, timeline.FeatureSourceRanges,
		timeline.FeatureTCPDrain, timeline.FeatureTerminating, timeline.FeatureUDPTracking, timeline.FeatureFirewall, timeline.FeatureFragmentOrder,
		timeline.FeatureAnySourcePort, timeline.FeatureRangesByFamily,
	}
	nodePortsBeyondPrimary = []timeline.Feature{timeline.FeatureNodePortLoopback, timeline.FeatureNodePortSecondary}

	proxyModes = map[string]proxyMode{
		"iptables": {
			programs: []Program{{"iptables-restore", "iptables"}, {"ip6tables-restore", "iptables"}},
			dump:     []string{"sh", "-c", "iptables-save; ip6tables-save"}, features: nodePortsBeyondPrimary,
		},
		"nftables": {
			needs: []netns.Need{netns.Nftables}, programs: []Program{{"nft", "nftables"}},
			dump: []string{"nft", "list", "ruleset"},
		},
		"ipvs": {
			needs: []netns.Need{netns.IPVS}, programs: []Program{{"iptables-restore", "iptables"}, {"ipset", "ipset"}},
			dump: []string{"cat", "/proc/net/ip_vs"}, features: []timeline.Feature{timeline.FeatureNodePortSecondary},
		},
	}
)

// proxyFlags keep kube-proxy from setting what belongs to the whole machine.
var proxyFlags = []string{
	"--kubeconfig=$(KUBECONFIG)", "--cluster-cidr=$(CLUSTER_CIDR)", "--oom-score-adj=0", "--conntrack-max-per-core=0",
	"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
}

// By default a change waits for up to realMinSync. Runs cut that short, unless the option minSyncOption says otherwise.
const minSyncOption, quickMinSync, realMinSync = "min-sync", "50ms", "1s"

// nftablesGate must be opened in the releases whose help calls it alpha.
const nftablesGate = "NFTablesProxyMode"

func parseKubeProxy(spec string) (*Target, error) {
	path, options, err := split(spec, "mode", "config", "name", minSyncOption, subsetOption)
	if err != nil {
		return nil, err
	}
	t := &Target{Deadline: defaultDeadline}
	if path == "" {
		return nil, errors.New("give the program's path, a folder or an image, as in kube-proxy:./kube-proxy")
	}
	from, err := openSource(path)
	if err != nil {
		return nil, err
	}
	var program string
	if program, t.executable, err = from.main("kube-proxy"); err != nil {
		return nil, err
	}
	if t.Version, err = kubeProxyVersion(from, program); err != nil {
		return nil, err
	}
	var config proxyConfig
	if options["config"] != "" {
		if config, err = loadProxyConfig(options["config"]); err != nil {
			return nil, err
		}
	}
	name := cmp.Or(options["mode"], config.text("mode"), "iptables")
	mode, known := proxyModes[name]
	if !known {
		return nil, fmt.Errorf("the mode %q is not iptables, nftables or ipvs", name)
	}
	minSync, err := time.ParseDuration(cmp.Or(options[minSyncOption], quickMinSync))
	if err != nil || minSync < 0 || config != nil && options[minSyncOption] != "" {
		return nil, fmt.Errorf("%s must be a duration such as 1s, and a configuration has its own minSyncPeriod", minSyncOption)
	}
	t.mode, t.tuning = name, config.tuning(name)
	t.Label, t.Features = cmp.Or(options["name"], "kube-proxy:"+name), slices.Concat(proxyFeatures, mode.features, releaseFeatures(t.Version))
	t.Needs, t.Programs = append([]netns.Need{netns.Conntrack}, mode.needs...), append([]Program{{"conntrack", "conntrack"}}, mode.programs...)
	if from.IsImage() {
		// Newer releases run no conntrack, and their images have none.
		if t.Programs, err = from.needs(mode.programs); err != nil {
			return nil, err
		}
	}
	t.Components = []runner.Component{proxyComponent("kube-proxy", fmt.Sprintf("kube-proxy %s (%s)", t.Version, name))}
	if err := t.chooseSubset(options[subsetOption]); err != nil {
		return nil, err
	}
	c := &t.Components[0]
	if from.IsImage() {
		from.use(t, c)
	}
	c.Command, c.Dump, c.KubeProxy = []string{program, "--hostname-override=$(NODE_NAME)", "--v=2"}, mode.dump, true
	gated := false
	if name == "nftables" {
		help, err := from.ask(program, "--help")
		if err != nil {
			return nil, err
		}
		gated = strings.Contains(help, nftablesGate+"=true|false (ALPHA")
	}
	if config != nil {
		return t, config.applyTo(t, name, gated)
	}
	c.Command = append(append(c.Command, "--proxy-mode="+name), proxyFlags...)
	c.Command = append(c.Command, "--"+map[bool]string{false: "iptables", true: "ipvs"}[name == "ipvs"]+"-min-sync-period="+minSync.String())
	if options[minSyncOption] != "" {
		t.Deadline += 3 * minSync
	}
	if gated {
		c.Command = append(c.Command, "--feature-gates="+nftablesGate+"=true")
	}
	return t, nil
}

// releaseFeatures are those that a release has gained, with its default feature gates.
func releaseFeatures(release string) (features []timeline.Feature) {
	v, err := version.ParseGeneric(release)
	if err == nil && v.AtLeast(version.MajorMinor(1, 30)) {
		features = append(features, timeline.FeatureProxyHealth)
	}
	if err == nil && v.AtLeast(version.MajorMinor(1, 31)) {
		features = append(features, timeline.FeatureTopologyZone)
	}
	if err == nil && v.AtLeast(version.MajorMinor(1, 34)) {
		features = append(features, timeline.FeatureTopologyNode)
	}
	return features
}

func kubeProxyVersion(from source, program string) (string, error) {
	answer, err := from.ask(program, "--version")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(answer) {
		if release, found := strings.CutPrefix(line, "Kubernetes "); found {
			return strings.TrimSpace(release), nil
		}
	}
	return "", fmt.Errorf("%s is not kube-proxy: to --version it says %.200q", program, strings.TrimSpace(answer))
}

// SpacesSyncs reports whether the target is a kube-proxy whose minimum sync period has not been cut short.
func (t *Target) SpacesSyncs() bool {
	return t.kind == "kube-proxy" && !slices.ContainsFunc(t.Components[0].Command, func(arg string) bool { return strings.HasSuffix(arg, "-min-sync-period="+quickMinSync) })
}

// AsDeployed returns the target without the settings that only make a run quicker.
func AsDeployed(spec string) string {
	if kindOf(spec) != "kube-proxy" || strings.Contains(spec, ",config=") || strings.Contains(spec, ","+minSyncOption+"=") {
		return spec
	}
	return spec + "," + minSyncOption + "=" + realMinSync
}

// WithSourceOf returns a built-in target with its own options, but the program of another.
func WithSourceOf(spec, other string) string {
	source, _, _ := strings.Cut(other, ",")
	return source + spec[strings.IndexByte(spec+",", ','):]
}
