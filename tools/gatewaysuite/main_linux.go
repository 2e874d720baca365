// Gatewaysuite runs the Gateway API's own conformance suite against Throughline's controller and agent, on a kind cluster.
// It is a module of its own, so that the suite's dependencies are not the project's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/throughline/throughline/topology/kind"
)

const installerRole = "gatewaysuite:installer"

// order is what the installer needs. Its paths are absolute.
type order struct {
	Site                           kind.Site
	Throughline, Suite, Echo, CRDs string
	Out                            string
	// Flags go to the suite.
	Flags []string
}

func main() {
	roles := map[string]func(*kind.Caller) error{kind.SupervisorRole: kind.ServeSupervisor, kind.CreatorRole: kind.ServeCreator, installerRole: serveInstaller}
	if role := roles[os.Args[0]]; role != nil {
		kind.Serve(role)
	}
	var o order
	flag.StringVar(&o.Throughline, "throughline", "", "the program under test")
	flag.StringVar(&o.Suite, "suite", "", "the test binary of ./suite")
	flag.StringVar(&o.Echo, "echo", "", "the program of ./echo")
	flag.StringVar(&o.CRDs, "crds", "", "the Gateway API's folder config/crd/standard")
	flag.StringVar(&o.Out, "out", "", "the folder for the suite's log and report")
	image := flag.String("image", "", "kind's node image (default: one assembled from packages)")
	flag.Parse()
	o.Flags = flag.Args()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, kind.Options{Image: *image, Nodes: 2})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (o order) run(ctx context.Context, options kind.Options) error {
	if err := errors.Join(kind.Check(options), os.MkdirAll(o.Out, 0o755)); err != nil {
		return err
	}
	fmt.Println("Creating the cluster. The suite will write to", filepath.Join(o.Out, "suite.log"))
	cluster, err := kind.Create(ctx, options)
	if err != nil {
		return err
	}
	o.Site = cluster.Site
	err = cluster.Converse(ctx, installerRole, func(installer *kind.Role) error {
		return errors.Join(installer.Send(o), installer.Receive(new(bool)))
	})
	if report, readErr := os.ReadFile(filepath.Join(o.Out, "report.yaml")); readErr == nil {
		fmt.Printf("%s", report)
	}
	return errors.Join(err, cluster.Close())
}
