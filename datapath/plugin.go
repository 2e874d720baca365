package datapath

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/datapath/internal/cni"
)

// chainInterval is how soon a change to the node's network configuration is followed.
const chainInterval = 250 * time.Millisecond

// PluginArgs are the arguments that make the program a network plugin, if a container runtime has called it as one. Otherwise they are nil.
func PluginArgs() []string {
	if len(os.Args) > 1 || os.Getenv("CNI_COMMAND") == "" {
		return nil
	}
	return []string{"agent", "cni"}
}

func pluginCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cni", Short: "Act as the chained network plugin", Hidden: true, Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(*cobra.Command, []string) error { return cni.Run() },
	}
}

// installPlugin keeps the plugin in the node's network configuration until ctx ends, and leaves it there.
func installPlugin(ctx context.Context, folders cni.Folders, settings cni.Settings, log *slog.Logger) error {
	err := folders.InstallProgram()
	if err == nil {
		err = folders.Chain(settings)
	}
	if err != nil {
		return fmt.Errorf("--install-cni: %w", err)
	}
	go func() {
		var last string
		for ticks := time.Tick(chainInterval); ctx.Err() == nil; <-ticks {
			err := folders.Chain(settings)
			if err != nil && err.Error() != last {
				log.Error("cannot follow the node's network configuration", "error", err)
			}
			last = fmt.Sprint(err)
		}
	}()
	return nil
}
