package subprocess

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/kind"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/controlplane/commands"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/cilium"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/sandbox"
)

// roles has the main function of each role. None returns.
var roles = map[string]func(){
	netns.WorldRole:    func() { sandbox.Serve(netns.ServeWorld) },
	netns.ExaminerRole: func() { sandbox.Serve(netns.ServeExamination) },
	netns.APIRole:      func() { sandbox.Serve(netns.ServeRealAPI) },

	kind.WorldRole:         func() { cluster.Serve(kind.ServeWorld) },
	cluster.SupervisorRole: func() { cluster.Serve(cluster.ServeSupervisor) },
	cluster.CreatorRole:    func() { cluster.Serve(cluster.ServeCreator) },

	runner.AgentRole:      func() { execute(datapath.Command()) },
	runner.ControllerRole: func() { execute(commands.Controller(commands.Unopposed)) },
	runner.CiliumRole:     func() { execute(cilium.Command()) },
}

func init() {
	if main := roles[os.Args[0]]; main != nil {
		main()
	}
}

func execute(command *cobra.Command) {
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetArgs(os.Args[1:])
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
