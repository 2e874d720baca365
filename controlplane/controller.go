// Package controlplane has the commands of the cluster-level controllers. [Command] and
// [SubsetCommand] take further strategies.
//
// It is not a promised API.
package controlplane

import (
	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane/commands"
	"github.com/throughline/throughline/controlplane/subset"
)

// Command returns "throughline controller". Its flag --strategy also takes the names of own.
func Command(own ...subset.Strategy) *cobra.Command { return commands.Controller(newElection, own...) }
