package controlplane

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/internal/files"
)

// SubsetCommand returns "throughline subset". Its flag --strategy also takes the names of own.
func SubsetCommand(own ...subset.Strategy) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "subset [FILE]",
		Short: "Choose the nodes behind one Service's load balancer",
		Long: `Read {salt, limit, nodes, current} as JSON from FILE or standard input, and print
the chosen nodes by zone. This is one selection: nothing is rebalanced.

  salt      "<service>/<namespace>"
  limit     the most members, over all zones
  nodes     the candidates, as {zone: [node]}
  current   the present members, in the same form; optional`,
		Example: `  echo '{"salt": "web/default", "limit": 2, "nodes": {"a": ["n1", "n2"], "b": ["n3"]}}' | throughline subset`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			strategy, err := subset.Named(name, own...)
			if err != nil {
				return err
			}
			var data []byte
			source := "standard input"
			if len(args) == 0 || args[0] == "-" {
				data, err = files.Text(cmd.InOrStdin())
			} else {
				source = args[0]
				data, err = files.Read(source)
			}
			if err != nil {
				return err
			}
			request, err := parseRequest(data)
			if err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
			out := json.NewEncoder(cmd.OutOrStdout())
			out.SetIndent("", "  ")
			return out.Encode(strategy.Select(request))
		},
	}
	cmd.Flags().StringVar(&name, "strategy", "steady", "how to choose: gke or steady")
	return cmd
}

func parseRequest(data []byte) (subset.Request, error) {
	var in struct {
		Salt    *string      `json:"salt"`
		Limit   *int         `json:"limit"`
		Nodes   subset.Zones `json:"nodes"`
		Current subset.Zones `json:"current"`
		// A test vector also has these.
		Name json.RawMessage `json:"name"`
		Want json.RawMessage `json:"want"`
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return subset.Request{}, errors.New("empty, but a JSON object {salt, limit, nodes, current} was expected")
	}
	err := files.DecodeStrict(data, &in)
	switch {
	case err != nil:
	case in.Salt == nil:
		err = errors.New(`"salt" is missing: "<service>/<namespace>"`)
	case in.Limit == nil:
		err = errors.New(`"limit" is missing: the most members, over all zones`)
	case *in.Limit < 0:
		err = fmt.Errorf(`"limit" is %d, but cannot be negative`, *in.Limit)
	case in.Nodes == nil:
		err = errors.New(`"nodes" is missing: the candidates, as {zone: [node]}`)
	default:
		err = errors.Join(checkZones("nodes", in.Nodes), checkZones("current", in.Current))
	}
	if err != nil {
		return subset.Request{}, err
	}
	return subset.Request{Salt: *in.Salt, Limit: *in.Limit, Nodes: subset.NewCandidates(in.Nodes), Current: in.Current}, nil
}

func checkZones(field string, zones subset.Zones) error {
	seen := map[string]string{}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		if zone == "" {
			return fmt.Errorf("%q has a zone with no name", field)
		}
		for _, node := range zones[zone] {
			switch other := seen[node]; {
			case node == "":
				return fmt.Errorf("%q has a node with no name in zone %q", field, zone)
			case other == zone:
				return fmt.Errorf("%q lists node %q twice in zone %q", field, node, zone)
			case other != "":
				return fmt.Errorf("%q lists node %q in two zones, %q and %q", field, node, other, zone)
			}
			seen[node] = zone
		}
	}
	return nil
}
