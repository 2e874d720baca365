package engine

import (
	"slices"
	"strings"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func needing(feature timeline.Feature) func(reports.Result) bool {
	return func(r reports.Result) bool { return slices.Contains(r.Needs, feature) }
}

func named(parts ...string) func(reports.Result) bool {
	return func(r reports.Result) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.Scenario, part) })
	}
}

// trials tells, by the start of a rule's ID, which of the catalog's scenarios can break a rule that not all of its role's can.
var trials = map[string]func(reports.Result) bool{
	"affinity-":            needing(timeline.FeatureAffinity),
	"health-check-":        needing(timeline.FeatureHealthCheck),
	"source-ranges-":       needing(timeline.FeatureSourceRanges),
	"listeners-stay-apart": needing(timeline.FeatureGatewayUDP),
	"empty-service-":       named("no-backend"),
	"udp-leaves-":          named("udp/", "drop-udp"),
	"removed-backend-":     named("udp/", "slices/"),
	"connection-outlives-": named("terminating", "connection-drains"),
	"serves-while-":        named("restart/", "upgrade/"),
	"flows-survive-while-": named("restart/", "upgrade/"),
	"restart-":             named("restart", "upgrade/"),
	"rollback-":            named("service-made-on-new-build"),
	"malformed-is-":        named("/malformed"),
	"new-pod-":             named("new-pod"),
	// A report does not tell which targets have a network plugin, so only a breach counts.
	"pods-get-their-network": named(),
	"weights-":               named("weights", "invalid-share"),
	"gateway-starts-":        named("routes-late"),
	"grants-":                named("grant"),
	"connection-end-":        named("connection/endings"),
	"stray-":                 named("connection/strays"),
	"idle-":                  named("connection/idle"),
	"shares-":                named("even-shares"),
	"proxied-":               named("ip-mode-proxy"),
	"proxy-reports-":         needing(timeline.FeatureProxyHealth),
	"rules-come-":            named("-flushed", "node/reboot"),
	"nothing-leaks":          named("no-leaks"),
	"denial-":                named("denial"),
}

// ScoreboardRules lists the rules to which an outside implementation can be held.
func ScoreboardRules() (all []reports.Rule) {
	for _, r := range Rules() {
		if r.Promise == timeline.Economy || r.Blames == timeline.SubsetRole || r.Blames == timeline.MembersRole || strings.Contains(r.Text, "native") {
			continue
		}
		rule := reports.Rule{ID: r.ID, Text: r.Text, Source: r.Source, Role: r.Blames}
		for prefix, tried := range trials {
			if strings.HasPrefix(r.ID, prefix) {
				rule.Tried = tried
			}
		}
		// A policy engine that drops what it should allow breaks this one too.
		if r.ID == "new-connections-succeed" {
			rule.Role, rule.Tried = "", func(r reports.Result) bool { return !needing(timeline.FeatureGateway)(r) }
		}
		all = append(all, rule)
	}
	return all
}
