package main

import (
	"regexp"
	"slices"
	"time"
)

// saboteur is kube-proxy in iptables mode, with something laid over it.
type saboteur struct {
	name string
	// scenario must show that it breaks one of the rules. For a variant, which breaks none, it is a regular expression.
	scenario string
	breaks   []string
	overlay
}

// overlay is what differs from the real program.
type overlay struct {
	flags []string
	// nft is applied before each start.
	nft string
	// rules edit what it gives to iptables-restore, answers what the API sends it, and queries what it asks the API.
	rules, answers, queries []edit
	// delay holds up each line that the API sends.
	delay time.Duration
	// These are shell commands. The last is given the rules of each sync, once those are written.
	atStart, atStop, afterSync string
}

// edit is a regular expression, with what takes the place of each match. ^ and $ match at the ends of lines.
type edit [2]string

func edited(text []byte, edits []edit) []byte {
	for _, e := range edits {
		text = regexp.MustCompile("(?m)"+e[0]).ReplaceAll(text, []byte(e[1]))
	}
	return text
}

func all() []saboteur { return slices.Concat(faults(), variants()) }

// at adds a rule to a hook of netfilter's, with a priority.
func at(hook, priority, rule string) overlay {
	return overlay{nft: "table ip saboteur; delete table ip saboteur; table ip saboteur { chain c { type filter hook " + hook + " priority " + priority + "; " + rule + "; }; }"}
}

func forwarding(rule string) overlay  { return at("forward", "-10", rule) }
func writing(edits ...edit) overlay   { return overlay{rules: edits} }
func believing(edits ...edit) overlay { return overlay{answers: edits} }
func rule(ids ...string) []string     { return ids }

// conntrack sets one of the node's own settings, which belong to its network namespace.
func conntrack(settings map[string]string) (o overlay) {
	for name, value := range settings {
		o.atStart += "echo " + value + " >/proc/sys/net/netfilter/nf_conntrack_" + name + ";"
	}
	return o
}
