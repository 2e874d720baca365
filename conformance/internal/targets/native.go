package targets

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/internal/version"
)

// agentRole is the argv[0] by which the executable knows that it is to be the native agent.
const agentRole = runner.AgentRole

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

func parseNative(spec string) (*Target, error) {
	generation, options, err := split(spec, append(slices.Sorted(maps.Keys(nativeOptions)), subsetOption)...)
	if err != nil {
		return nil, err
	}
	if generation = cmp.Or(generation, "v3"); !slices.Contains([]string{"v1", "v2", "v3"}, generation) {
		return nil, fmt.Errorf("the generation %q is not v1, v2 or v3", generation)
	}
	t := &Target{
		Label: "native:" + generation, Version: version.String(), Features: allBut(), Deadline: defaultDeadline,
		Needs: []netns.Need{netns.BPF, netns.TC},
		Build: runner.Build{
			Command: []string{agentRole, "--generation=" + generation},
			Dump:    []string{agentRole, "services"}, Inspect: map[string][]string{},
		},
	}
	for _, query := range []string{"services", "flows", "usage", "metrics", "prepare-downgrade", "policies"} {
		t.Inspect[query] = []string{agentRole, query}
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if key == subsetOption {
			continue
		}
		option, value := nativeOptions[key], options[key]
		if option.check(value) != nil {
			return nil, fmt.Errorf("%s=%s is not %s", key, value, option.kind)
		}
		t.Label, t.Command = t.Label+","+key+"="+value, append(t.Command, option.flag+"="+value)
	}
	t.Name = t.Label
	t.executable, _ = os.Executable() // without it, the report has no digest
	return t, t.chooseSubset(options[subsetOption])
}
