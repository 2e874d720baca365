package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/throughline/throughline/controlplane/commands"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// These are the defaults of Kubernetes' own controllers.
const leaseDuration, renewDeadline, retryPeriod = 15 * time.Second, 10 * time.Second, 2 * time.Second

// election is the commands.Election that goes by a Lease.
type election struct {
	enabled bool
	lease   metav1.ObjectMeta
	// leading is true while this replica holds the Lease, and led from when it first did.
	leading, led atomic.Bool
}

func newElection(flags *pflag.FlagSet, controller string) commands.Election {
	e := &election{}
	flags.BoolVar(&e.enabled, "leader-elect", true, "write only while this replica holds a Lease")
	flags.StringVar(&e.lease.Name, "leader-elect-resource-name", "throughline-"+controller, "`name` of the Lease")
	flags.StringVar(&e.lease.Namespace, "leader-elect-resource-namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), metav1.NamespaceSystem), "`namespace` of the Lease ($POD_NAMESPACE)")
	return e
}

// Gate lets the watches go on, so that the controller can take over at once.
func (e *election) Gate(c reconcile.Controller) reconcile.Controller {
	sync := c.Sync
	c.Sync = func(ctx context.Context, now time.Time) (time.Time, []error) {
		if e.enabled && !e.leading.Load() {
			return time.Time{}, nil
		}
		return sync(ctx, now)
	}
	return c
}

// Run lets a leader that cannot reach the API only stop writing, since a Gateway must go on serving.
// It fails once another has led, of whose work it knows too little.
func (e *election) Run(ctx context.Context, config *rest.Config, wake func(), log *slog.Logger) error {
	if !e.enabled {
		<-ctx.Done()
		return nil
	}
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return err
	}
	// A pod whose container has crashed takes its Lease back without waiting.
	host, _ := os.Hostname()
	identity := cmp.Or(os.Getenv("POD_NAME"), host+"_"+string(uuid.NewUUID()))
	ctx, depose := context.WithCancel(ctx)
	defer depose()
	var successor atomic.Pointer[string]
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &resourcelock.LeaseLock{LeaseMeta: e.lease, Client: client, LockConfig: resourcelock.ResourceLockConfig{Identity: identity}},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				log.Info("leading", "lease", e.lease.Name)
				e.led.Store(true)
				e.leading.Store(true)
				wake()
				<-term.Done()
				e.leading.Store(false)
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" && e.led.Load() {
					successor.Store(&leader)
					depose()
				}
			},
		},
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		elector.Run(ctx)
	}
	if leader := successor.Load(); leader != nil {
		return fmt.Errorf("%s has taken over the Lease %s", *leader, e.lease.Name)
	}
	return nil
}
