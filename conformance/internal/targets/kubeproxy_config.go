package targets

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proxyConfig is a user's KubeProxyConfiguration. It is kept as plain data, so
// that the fields of every release pass through, for kube-proxy itself to judge.
type proxyConfig map[string]any

// loadProxyConfig reads the file itself, the ConfigMap in which a cluster keeps it, or kubeadm's file, which has it among other documents.
func loadProxyConfig(path string) (proxyConfig, error) {
	data, err := files.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	found, kinds, err := proxyConfigsIn(data)
	switch {
	case err != nil:
	case len(found) == 0:
		err = fmt.Errorf("the kind is %s, but a KubeProxyConfiguration, or a ConfigMap that has one as config.conf, was expected", cmp.Or(strings.Join(kinds, ", "), `""`))
	case len(found) > 1:
		err = fmt.Errorf("it has %d documents with a KubeProxyConfiguration: keep the one that is in use", len(found))
	default:
		return found[0], nil
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// proxyConfigsIn takes text that has been checked, and also returns the kinds of its other documents.
func proxyConfigsIn(text []byte) (found []proxyConfig, kinds []string, err error) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var config proxyConfig
		if err := decoder.Decode(&config); errors.Is(err, io.EOF) {
			return found, kinds, nil
		} else if err != nil {
			return nil, nil, err
		}
		switch data, _ := config["data"].(map[string]any); {
		case config == nil:
		case config.text("kind") == "KubeProxyConfiguration":
			found = append(found, config)
		case config.text("kind") == "ConfigMap":
			inner := []byte(cmp.Or(proxyConfig(data).text("config.conf"), proxyConfig(data).text("config")))
			if err := files.CheckYAML(inner); err != nil {
				return nil, nil, err
			}
			more, _, err := proxyConfigsIn(inner)
			if found, kinds = append(found, more...), append(kinds, `"ConfigMap"`); err != nil {
				return nil, nil, err
			}
		default:
			kinds = append(kinds, fmt.Sprintf("%.60q", config.text("kind")))
		}
	}
}

// untuned are the values, by the setting's last name, that say no more than leaving it out does.
var untuned = map[string][]string{
	"masqueradeBit": {"14"}, "syncPeriod": {"30s"}, "minSyncPeriod": {"1s"}, "scheduler": {"rr"},
}

// tuning returns the settings that only some modes read, and that this one does, unless they have their default.
func (c proxyConfig) tuning(mode string) map[string]string {
	tuned := map[string]string{}
	section, _ := c[mode].(map[string]any)
	paths := []string{}
	for name := range section {
		paths = append(paths, mode+"."+name)
	}
	if mode == "ipvs" {
		paths = append(paths, "iptables.masqueradeAll", "iptables.masqueradeBit")
	}
	for _, path := range paths {
		_, name, _ := strings.Cut(path, ".")
		if value := fmt.Sprint(c.get(path)); !slices.Contains(append([]string{"<nil>", "", "false", "0", "0s", "[]"}, untuned[name]...), value) {
			tuned[path] = value
		}
	}
	return tuned
}

// get returns the value at a dotted path, or nil.
func (c proxyConfig) get(path string) any {
	if value, found := c[path]; found {
		return value
	}
	section, rest, _ := strings.Cut(path, ".")
	if inner, ok := c[section].(map[string]any); ok {
		return proxyConfig(inner).get(rest)
	}
	return nil
}

func (c proxyConfig) text(path string) string {
	text, _ := c.get(path).(string)
	return text
}

func (c proxyConfig) set(path string, value any) {
	section, rest, nested := strings.Cut(path, ".")
	if !nested {
		c[path] = value
		return
	}
	inner, ok := c[section].(map[string]any)
	if !ok {
		inner = map[string]any{}
		c[section] = inner
	}
	inner[rest] = value
}

// applyTo makes the target run with the configuration, and declare what it then does.
func (c proxyConfig) applyTo(t *Target, mode string, gated bool) error {
	c.moveIn(mode)
	if gated {
		c.set("featureGates."+nftablesGate, true)
	}
	if listed, _ := c.get("nodePortAddresses").([]any); len(listed) > 0 {
		t.Features = without(t.Features, nodePortsBeyondPrimary...)
		everywhere := slices.Contains(listed, any(anyIPv4))
		if everywhere && !slices.Contains(listed, any(primaryIPv6)) {
			t.Features = append(t.Features, timeline.FeatureNodePortSecondary)
		}
		if mode == "iptables" && (everywhere || slices.Contains(listed, any(loopbackIPv4))) {
			t.Features = append(t.Features, timeline.FeatureNodePortLoopback)
		}
	}
	if !slices.Contains([]string{"", "0.0.0.0", "0.0.0.0:10256", "[::]:10256"}, c.text("healthzBindAddress")) {
		t.Features = without(t.Features, timeline.FeatureProxyHealth)
	}
	if c.get("iptables.localhostNodePorts") == false {
		t.Features = without(t.Features, timeline.FeatureNodePortLoopback)
	}
	if c.get("iptables.masqueradeAll") == true && mode != "nftables" || c.get("nftables.masqueradeAll") == true && mode == "nftables" {
		t.Features = without(t.Features, timeline.FeaturePodSource)
	}
	if period, err := time.ParseDuration(c.text(mode + ".minSyncPeriod")); err == nil {
		t.Deadline += 3 * period
	}
	text, err := yaml.Marshal(c)
	proxy := &t.Components[0]
	proxy.Files, proxy.Command = map[string]string{"config.yaml": string(text)}, append(proxy.Command, "--config=$(FILES)/config.yaml")
	t.settings = strings.Split(strings.TrimSpace(string(text)), "\n")
	return err
}

// moveIn replaces the settings that name the user's own cluster, or that would change the whole machine.
func (c proxyConfig) moveIn(mode string) {
	for path, value := range map[string]any{
		"mode": mode, "clientConnection.kubeconfig": "$(KUBECONFIG)", "hostnameOverride": "$(NODE_NAME)", "clusterCIDR": "$(CLUSTER_CIDR)",
		"oomScoreAdj": 0, "conntrack.maxPerCore": 0,
	} {
		c.set(path, value)
	}
	if accepted := c.text("clientConnection.acceptContentTypes"); accepted != "" && !strings.Contains(accepted, "json") {
		c.set("clientConnection.acceptContentTypes", accepted+",application/json")
	}
	for _, path := range []string{"bindAddress", "healthzBindAddress", "metricsBindAddress"} {
		addr, _ := netip.ParseAddr(c.text(path))
		if withPort, err := netip.ParseAddrPort(c.text(path)); err == nil {
			addr = withPort.Addr()
		}
		// The nodes' first family is IPv4, whatever the user's is.
		if addr.IsGlobalUnicast() || path == "bindAddress" && addr.Is6() {
			delete(c, path)
		}
	}
	if listed, _ := c.get("nodePortAddresses").([]any); len(listed) > 0 && !slices.Contains(listed, any("primary")) {
		c.set("nodePortAddresses", nodePortRanges(listed))
	}
	if local := c.text("detectLocalMode"); local == "BridgeInterface" || local == "InterfaceNamePrefix" {
		c.set("detectLocalMode", "InterfaceNamePrefix")
		c.set("detectLocal.interfaceNamePrefix", "pod")
	}
}

const anyIPv4, loopbackIPv4, primaryIPv4, primaryIPv6 = "0.0.0.0/0", "127.0.0.0/8", "198.18.0.0/24", "2001:db8::/112"

// nodePortRanges keeps the ranges that mean the same in any cluster. The others stand for the nodes' primary addresses.
func nodePortRanges(listed []any) (ranges []any) {
	for _, item := range listed {
		switch prefix, _ := netip.ParsePrefix(fmt.Sprint(item)); {
		case prefix.Bits() == 0:
			ranges = append(ranges, prefix.Masked().String())
		case prefix.Addr().Is4() && prefix.Addr().IsLoopback():
			ranges = append(ranges, loopbackIPv4)
		default:
			ranges = append(ranges, primaryIPv4, primaryIPv6)
		}
	}
	slices.SortFunc(ranges, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return slices.Compact(ranges)
}
