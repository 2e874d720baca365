package targets

import (
	"fmt"
	"os"

	"github.com/throughline/throughline/datapath"
)

// Any program that imports this package can be the native agent, a test binary too.
func init() {
	if os.Args[0] != agentRole {
		return
	}
	command := datapath.Command()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetArgs(os.Args[1:])
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
