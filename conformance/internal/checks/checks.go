// Package checks puts the subjects under rules together. It is pure: the same history always gets the same judgement, on any machine.
package checks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/cloud"
	"github.com/throughline/throughline/conformance/internal/rules/gateway"
	"github.com/throughline/throughline/conformance/internal/rules/members"
	"github.com/throughline/throughline/conformance/internal/rules/policy"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/conformance/internal/rules/target"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Model has every subject's view of one history, which may still be growing. Call Update before asking anything.
type Model struct {
	*service.Model
	Cloud    *cloud.Model
	Gateways *gateway.Model
	members  *members.Model
	policy   *policy.Model
}

// NewModel returns the model of a history.
func NewModel(h *history.History) *Model {
	m := &Model{Model: service.New(oracle.NewRecord(h))}
	m.members = members.New(m.Record)
	m.Gateways, m.Cloud, m.policy = gateway.New(m.Model, m.members), cloud.New(m.Model), policy.New(m.Model)
	return m
}

// StatusIsRight reports whether the controllers have written all that is due at a moment.
func (m *Model) StatusIsRight(t history.Time) bool {
	return status.Wrong(t, m.members, m.Gateways) == nil
}

//go:generate go run ./internal/document ../../../docs/rules.md

// Rules lists every rule, subject by subject.
func Rules() []*rules.Rule {
	return slices.Concat(service.Rules(), policy.Rules(), gateway.Rules(), cloud.Rules(), members.Rules(), target.Rules())
}

// Judge applies every rule.
func Judge(h *history.History) rules.Judgement {
	j, m := rules.NewJudging(h), NewModel(h)
	if err := m.Update(); err != nil {
		return rules.Judgement{Doubts: []string{err.Error()}}
	}
	if h.Error != "" {
		j.Doubt("%s", h.Error)
	}
	if len(h.Drops) > 0 {
		j.Doubt("the testbed itself dropped packets: %s", strings.Join(h.Drops, "; "))
	}
	m.Check(j)
	target.Check(j, canaryMissed)
	m.Cloud.Check(j)
	if h.Timeline.Runs(timeline.GatewayController) || h.Timeline.Runs(timeline.MembersController) {
		log := status.NewLog(h)
		status.Check(j, log, m.members, m.Gateways)
		m.Gateways.Check(j, log)
		m.members.Check(j, log)
	}
	m.policy.Check(j)
	j.CheckDamage()
	target.CheckCompleteness(j)
	j.MeasureOutages()
	slices.SortStableFunc(j.Violations, func(a, b history.Violation) int { return cmp.Compare(a.At, b.At) })
	return j.Judgement
}

func canaryMissed(c history.Canary, sent int) rules.Finding {
	switch {
	case c.Policy:
		return policy.CanaryMissed(c, sent)
	case c.Node == timeline.GatewayRole.Host():
		return gateway.CanaryMissed(c, sent)
	}
	return service.CanaryMissed(c, sent)
}
