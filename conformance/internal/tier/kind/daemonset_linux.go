package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// filesDir is a node's folder for what its pods of the tier's manifests are given. They find it in the same place.
	filesDir = "/run/throughline"
	// commandTimeout bounds each command of a target file.
	commandTimeout = 10 * time.Minute
)

// daemonSet is the target's, which the job's builds share.
type daemonSet struct {
	workload
	builds   map[string]runner.Build
	machines *machines
	clock    live.Clock
	// present and previous name the builds of its last two revisions. Revision is the hash of the pods that are up to date.
	present, previous, revision string
	// log has what was done to it.
	log sandbox.Log
}

func (d *daemonSet) note(text string) {
	_, _ = fmt.Fprintf(&d.log, "--- %.3fs: %s\n", d.clock.Now().Seconds(), text)
}

func workloadOf(proxy runner.Component) (workload, error) {
	if proxy.Installation != nil {
		namespace, name, _ := strings.Cut(proxy.Installation.DaemonSet, "/")
		return workload{"DaemonSet", namespace, name}, nil
	}
	m, err := readManifest(manifestOf(proxy))
	if err != nil {
		return workload{}, err
	}
	return m.workload(), nil
}

func (a *api) applyManifest(name string, change func(*corev1.PodSpec)) error {
	m, err := readManifest(name)
	if err == nil && change != nil {
		err = m.edit(change)
	}
	for _, object := range m {
		if err == nil {
			err = a.apply(object)
		}
	}
	return err
}

// variables are what a component's command and files may refer to, beyond its pod's environment.
func variables(folder string) map[string]string {
	dir := filepath.Join(filesDir, folder)
	return map[string]string{"KUBECONFIG": filepath.Join(dir, "kubeconfig"), "FILES": dir, "CLUSTER_CIDR": objects.Join(network.Pods[:])}
}

// running makes a manifest's pods run the component. Where both have a flag, the manifest's holds.
func running(b runner.Component, folder string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		c := &spec.Containers[0]
		c.Image, c.ImagePullPolicy, c.Command = imageOf(b), corev1.PullNever, []string{filepath.Base(b.Command[0])}
		for _, word := range b.Command[1:] {
			flag, _, _ := strings.Cut(word, "=")
			if !slices.ContainsFunc(c.Args, func(own string) bool { return strings.HasPrefix(own, flag+"=") }) {
				c.Command = append(c.Command, runner.Expand(word, variables(folder)))
			}
		}
		dir := variables(folder)["FILES"]
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "testbed", MountPath: dir, ReadOnly: true})
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "testbed", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}})
	}
}

// switchTo makes the build the DaemonSet's. No pod is replaced before its node's turn.
func (d *daemonSet) switchTo(build string) error {
	if build == d.present {
		return nil
	}
	var err error
	switch b := d.builds[build].Proxy(); {
	case b.Installation != nil:
		err = d.switchByCommand(build)
	case build == timeline.From && d.previous == build:
		d.note("roll back to " + b.Build)
		var said string
		said, err = d.machines.controlPlane().run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--namespace="+d.namespace, "rollout", "undo", "daemonset/"+d.name)
		_, _ = d.log.Write([]byte(said))
	default:
		d.note("apply " + manifestOf(b) + " for " + b.Build)
		err = d.machines.api.applyManifest(manifestOf(b), running(b, nodeFolder))
	}
	if err != nil {
		return err
	}
	old := d.revision
	d.revision, err = d.awaitRevision()
	if d.revision != old {
		d.previous = d.present
	}
	d.present = build
	return err
}

// switchByCommand always installs the older build first, so that there is something to roll back to.
func (d *daemonSet) switchByCommand(build string) error {
	from, to := d.builds[timeline.From].Proxy(), d.builds[timeline.To].Proxy()
	if d.present == "" {
		d.present = timeline.From
		if err := d.command("install", from, from.Installation.Install); err != nil || build == timeline.From {
			return err
		}
	}
	switch {
	case build == timeline.To:
		return d.command("upgrade", to, to.Installation.Upgrade)
	case len(to.Installation.Rollback) > 0:
		return d.command("rollback", to, to.Installation.Rollback)
	}
	return d.command("install", from, from.Installation.Install)
}

// awaitRevision returns the hash that the DaemonSet's pods have when they are up to date.
func (d *daemonSet) awaitRevision() (hash string, err error) {
	api := d.machines.api
	err = api.await(func() error {
		set, err := api.do(d.ref(), func(ctx context.Context, sets dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return sets.Get(ctx, d.name, metav1.GetOptions{})
		})
		if err != nil {
			return fmt.Errorf("the target's DaemonSet in %s: %w", d.namespace, err)
		}
		if observed, _, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration"); observed < set.GetGeneration() {
			return pending("waits for Kubernetes to take up the DaemonSet %s", d.name)
		}
		newest, err := api.do(timeline.ObjectRef{APIVersion: "apps/v1", Kind: "ControllerRevision", Namespace: d.namespace}, newestRevision(set))
		if err == nil {
			hash = newest.GetLabels()[appsv1.DefaultDaemonSetUniqueLabelKey]
		}
		return err
	})
	return hash, err
}

func newestRevision(set *unstructured.Unstructured) request {
	return func(ctx context.Context, revisions dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		list, err := revisions.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(list.Items, func(r unstructured.Unstructured) bool { return !metav1.IsControlledBy(&r, set) })
		if len(own) == 0 {
			return nil, pending("waits for a revision of the DaemonSet %s", set.GetName())
		}
		number := func(r unstructured.Unstructured) int64 {
			n, _, _ := unstructured.NestedInt64(r.Object, "revision")
			return n
		}
		return new(slices.MaxFunc(own, func(a, b unstructured.Unstructured) int { return cmp.Compare(number(a), number(b)) })), nil
	}
}

// uninstall runs that command of the present build, if it has one.
func (d *daemonSet) uninstall() error {
	if d.present == "" || d.builds[d.present].Proxy().Installation == nil {
		return nil
	}
	b := d.builds[d.present].Proxy()
	return d.command("uninstall", b, b.Installation.Uninstall)
}

// command runs one of a target file's commands beside the cluster, if the file has it.
func (d *daemonSet) command(what string, b runner.Component, words []string) error {
	if len(words) == 0 {
		return nil
	}
	// The node's kubectl is there for those who have none.
	tools := filepath.Join(d.machines.site.Dir, "bin")
	if err := errors.Join(os.RemoveAll(tools), os.Mkdir(tools, 0o755), os.Symlink(d.machines.controlPlane().process.Path("/usr/bin/kubectl"), tools+"/kubectl")); err != nil {
		return err
	}
	variables := map[string]string{
		"KUBECONFIG": d.machines.site.Kubeconfig(), "API_HOST": d.machines.controlPlane().Addrs()[0].String(), "API_PORT": cluster.APIPort,
		"CLUSTER_CIDR": objects.Join(network.Pods[:]), "PATH": runner.Path() + ":" + tools, "KUBECACHEDIR": filepath.Join(d.machines.site.Dir, "cache"),
	}
	var args []string
	for _, word := range words {
		args = append(args, runner.Expand(word, variables))
	}
	d.note(what + ": " + strings.Join(args, " "))
	program, err := runner.LookPath(args[0], variables["PATH"])
	if err != nil {
		return fmt.Errorf("the %s command of %s: %s: %w", what, b.Build, args[0], err)
	}
	ctx, cancel := awake.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.Dir, os.Environ(), &d.log, &d.log, time.Second
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	err = cmd.Run()
	if ctx.Err() != nil {
		return fmt.Errorf("the %s command of %s has not ended after %s; it must not wait for the DaemonSet's pods", what, b.Build, commandTimeout)
	}
	if err != nil {
		return fmt.Errorf("the %s command of %s: %w: %s", what, b.Build, err, d.log.Tail(quotedOutput))
	}
	return nil
}
