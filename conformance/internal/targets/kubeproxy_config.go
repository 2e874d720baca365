package targets

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios/timeline"
)

// proxyConfig is a user's KubeProxyConfiguration. It is kept as plain data, so
// that the fields of every release pass through, for kube-proxy itself to judge.
type proxyConfig map[string]any

// loadProxyConfig reads the file itself, or the ConfigMap in which a cluster keeps it.
func loadProxyConfig(path string) (proxyConfig, error) {
	data, err := files.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	var config proxyConfig
	err = yaml.UnmarshalStrict(data, &config)
	if inner, _ := config["data"].(map[string]any); err == nil && config.text("kind") == "ConfigMap" {
		text := cmp.Or(proxyConfig(inner).text("config.conf"), proxyConfig(inner).text("config"))
		config = nil
		err = files.CheckYAML([]byte(text))
		if err == nil {
			err = yaml.UnmarshalStrict([]byte(text), &config)
		}
	}
	if err == nil && config.text("kind") != "KubeProxyConfiguration" {
		err = fmt.Errorf("the kind is %q, but a KubeProxyConfiguration, or a ConfigMap that has one as config.conf, was expected", config.text("kind"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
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
		c.set("nodePortAddresses", []any{"198.18.0.0/24", "2001:db8::/112"})
	}
	if local := c.text("detectLocalMode"); local == "BridgeInterface" || local == "InterfaceNamePrefix" {
		c.set("detectLocalMode", "InterfaceNamePrefix")
		c.set("detectLocal.interfaceNamePrefix", "pod")
	}
}
