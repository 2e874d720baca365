// Throughline tests Kubernetes service load balancers with real packets.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/throughline/throughline/controlplane"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/internal/version"
)

// exitStatus ends a command that has said all that it has to say.
type exitStatus int

const trouble exitStatus = 2

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	command := root()
	command.SetArgs(datapath.PluginArgs())
	os.Exit(execute(ctx, command))
}

func execute(ctx context.Context, command *cobra.Command) int {
	var status exitStatus
	if err := command.ExecuteContext(ctx); err != nil && !errors.As(err, &status) {
		command.PrintErrln("throughline:", strings.Join(printable.Lines(err.Error()), "\n"))
		status = trouble
	}
	return int(status)
}

func root() *cobra.Command {
	command := &cobra.Command{
		Use:   "throughline",
		Short: "Test a Kubernetes service load balancer with real packets",
		Long: `Throughline tests whether a Kubernetes service load balancer keeps every connection, and
keeps TCP apart from UDP, through upgrades, rollbacks, restarts and churn.

Exit status: 1 if something failed (against a baseline: regressed); else 2 for bad usage,
a testbed error, or no scenario run; else 0.`,
		Version: version.String(), SilenceUsage: true, SilenceErrors: true,
	}
	command.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, c.CommandPath())
	})
	command.AddCommand(doctorCommand(), listCommand(), reviewCommand(), runCommand(), bisectCommand(), measureCommand(), exploreCommand(), fleetCommand(), reportCommand(), datapath.Command(), controlplane.Command(), controlplane.SubsetCommand())
	return command
}

// status makes an exit status into what a command returns.
func status(code int) error {
	if code == 0 {
		return nil
	}
	return exitStatus(code)
}

// terminalWidth is zero unless w is a terminal that can be drawn on.
func terminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(int(f.Fd())) // it is zero for anything but a terminal
	return width
}

func colorful(w io.Writer) bool { return terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == "" }
