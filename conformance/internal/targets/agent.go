package targets

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/controlplane"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/cilium"
)

// Any program that imports this package can be the native agent, the driver of Cilium's programs or the controller, a test binary too.
func init() {
	var command *cobra.Command
	switch os.Args[0] {
	case agentRole:
		command = datapath.Command()
	case ciliumRole:
		command = cilium.Command()
	case runner.ControllerRole:
		command = controlplane.Command()
	default:
		return
	}
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetArgs(os.Args[1:])
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
