package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// filesDir is a node's folder for what its pods of the tier's manifests are given. They find it in the same place.
	filesDir = "/run/throughline"
	// pacerName is that of the webhook's configuration.
	pacerName = "pacer.throughline.test"
	// commandTimeout bounds each command of a target file.
	commandTimeout = 10 * time.Minute
)

// installation is the target's DaemonSet.
type installation struct {
	workload
	// present and previous name the builds of its last two revisions.
	present, previous string
	// log has what was done to it.
	log sandbox.Log
}

func (w *world) installsItself() *runner.Installation { return w.job.Builds[timeline.To].Installation }

func (w *world) targetIsNetwork() bool {
	return w.installsItself() != nil && w.installsItself().Network
}

func (w *world) controlPlane() *machine { return w.machines[0] }

// targetWorkload names the DaemonSet that the job's builds share.
func targetWorkload(job *runner.Job) (workload, error) {
	b := job.Builds[timeline.To]
	if b.Installation != nil {
		namespace, name, _ := strings.Cut(b.Installation.DaemonSet, "/")
		return workload{"DaemonSet", namespace, name}, nil
	}
	m, err := readManifest(manifestOf(b))
	if err != nil {
		return workload{}, err
	}
	return m.workload(), nil
}

// startPacer returns once the API server asks it.
func (w *world) startPacer() error {
	address := fmt.Sprint("127.0.0.1:", admissionPort)
	asked := make(chan struct{}, 1)
	// A path of its own tells this job's configuration from the last one's.
	path := "/" + short(w.began.String())
	err := w.serve(w.controlPlane(), address, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if w.pacer.ServeHTTP(rw, r); r.URL.Path == path && len(asked) == 0 {
			asked <- struct{}{}
		}
	}), w.doorway.certificate)
	if err != nil {
		return err
	}
	err = w.apply(fields{
		"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": fields{"name": pacerName},
		"webhooks": []fields{{
			"name": pacerName, "admissionReviewVersions": []string{"v1"}, "sideEffects": "None", "timeoutSeconds": 30,
			"clientConfig": fields{"url": "https://" + address + path, "caBundle": w.doorway.authority},
			"rules": []fields{
				{"apiGroups": []string{""}, "apiVersions": []string{"v1"}, "resources": []string{"pods"}, "operations": []string{"CREATE", "DELETE"}},
				{"apiGroups": []string{"apps"}, "apiVersions": []string{"v1"}, "resources": []string{"daemonsets"}, "operations": []string{"CREATE", "UPDATE"}},
			},
		}},
	})
	if err != nil {
		return err
	}
	trial := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "trial", Image: podImage}}}}
	return w.recorder.await(func() error {
		if err := w.client.Call(http.MethodPost, "/api/v1/namespaces/default/pods?dryRun=All", trial, nil); err != nil || len(asked) == 0 {
			return pending("waits for the API server to call the tier's webhook: %v", err)
		}
		return nil
	})
}

// configure writes the settings that the manifests in deploy/ read.
func (w *world) configure() error {
	if err := w.applyManifest("namespace.yaml", nil); err != nil {
		return err
	}
	return w.apply(fields{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": fields{"name": "throughline", "namespace": system},
		"data": fields{
			"api-host": "127.0.0.1", "api-port": strconv.Itoa(gatePort), "cluster-cidr": objects.Join(network.Pods[:]),
			"gateway-addresses": objects.Join(network.ExternalIPs[:w.network.Families]),
			"cloud":             "http://" + w.controlPlaneAddress(cloudPort),
		},
	})
}

func (w *world) controlPlaneAddress(port int) string {
	return net.JoinHostPort(w.controlPlane().net.Addrs[0].String(), strconv.Itoa(port))
}

func (w *world) applyManifest(name string, change func(*corev1.PodSpec)) error {
	m, err := readManifest(name)
	if err == nil && change != nil {
		err = m.edit(change)
	}
	for _, object := range m {
		if err == nil {
			err = w.apply(object)
		}
	}
	return err
}

// variables are what a build's command and files may refer to, beyond its pod's environment.
func variables(folder string) map[string]string {
	dir := filepath.Join(filesDir, folder)
	return map[string]string{"KUBECONFIG": filepath.Join(dir, "kubeconfig"), "FILES": dir, "CLUSTER_CIDR": objects.Join(network.Pods[:])}
}

// running makes a manifest's pods run the build. Where both have a flag, the manifest's holds.
func running(b runner.Build, folder string) func(*corev1.PodSpec) {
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
func (w *world) switchTo(build string) error {
	in := &w.target
	if build == in.present {
		return nil
	}
	var err error
	switch b := w.job.Builds[build]; {
	case b.Installation != nil:
		err = w.switchByCommand(build)
	case build == timeline.From && in.previous == build:
		w.note(&in.log, "roll back to "+b.Name)
		var said string
		said, err = w.controlPlane().run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--namespace="+in.namespace, "rollout", "undo", "daemonset/"+in.name)
		_, _ = in.log.Write([]byte(said))
	default:
		w.note(&in.log, "apply "+manifestOf(b)+" for "+b.Name)
		err = w.applyManifest(manifestOf(b), running(b, nodeFolder))
	}
	if err != nil {
		return err
	}
	old := w.revision
	if w.revision, err = w.awaitRevision(); w.revision != old {
		in.previous = in.present
	}
	in.present = build
	return err
}

// switchByCommand always installs the older build first, so that there is something to roll back to.
func (w *world) switchByCommand(build string) error {
	from, to := w.job.Builds[timeline.From], w.job.Builds[timeline.To]
	if w.target.present == "" {
		w.target.present = timeline.From
		if err := w.command("install", from, from.Installation.Install); err != nil || build == timeline.From {
			return err
		}
	}
	switch {
	case build == timeline.To:
		return w.command("upgrade", to, to.Installation.Upgrade)
	case len(to.Installation.Rollback) > 0:
		return w.command("rollback", to, to.Installation.Rollback)
	}
	return w.command("install", from, from.Installation.Install)
}

// awaitRevision returns the hash that the DaemonSet's pods have when they are up to date.
func (w *world) awaitRevision() (hash string, err error) {
	err = w.recorder.await(func() error {
		var set appsv1.DaemonSet
		var revisions appsv1.ControllerRevisionList
		if err := w.client.Call(http.MethodGet, w.target.path(), nil, &set); err != nil {
			return fmt.Errorf("the target's DaemonSet in %s: %w", w.target.namespace, err)
		}
		if set.Status.ObservedGeneration < set.Generation {
			return pending("waits for Kubernetes to take up the DaemonSet %s", set.Name)
		}
		if err := w.client.Call(http.MethodGet, "/apis/apps/v1/namespaces/"+set.Namespace+"/controllerrevisions", nil, &revisions); err != nil {
			return err
		}
		own := slices.DeleteFunc(revisions.Items, func(r appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(&r, &set) })
		if len(own) == 0 {
			return pending("waits for a revision of the DaemonSet %s", set.Name)
		}
		hash = slices.MaxFunc(own, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) }).Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
		return nil
	})
	return hash, err
}

// command runs one of a target file's commands beside the cluster, if the file has it.
func (w *world) command(what string, b runner.Build, words []string) error {
	if len(words) == 0 {
		return nil
	}
	// The node's kubectl is there for those who have none.
	tools := filepath.Join(w.site.Dir, "bin")
	if err := errors.Join(os.RemoveAll(tools), os.Mkdir(tools, 0o755), os.Symlink(w.controlPlane().process.Path("/usr/bin/kubectl"), tools+"/kubectl")); err != nil {
		return err
	}
	variables := map[string]string{
		"KUBECONFIG": w.site.Kubeconfig(), "API_HOST": w.controlPlane().net.Addrs[0].String(), "API_PORT": cluster.APIPort,
		"CLUSTER_CIDR": objects.Join(network.Pods[:]), "PATH": runner.Path() + ":" + tools, "KUBECACHEDIR": filepath.Join(w.site.Dir, "cache"),
	}
	var args []string
	for _, word := range words {
		args = append(args, runner.Expand(word, variables))
	}
	w.note(&w.target.log, what+": "+strings.Join(args, " "))
	program, err := runner.LookPath(args[0], variables["PATH"])
	if err != nil {
		return fmt.Errorf("the %s command of %s: %s: %w", what, b.Name, args[0], err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.Dir, os.Environ(), &w.target.log, &w.target.log, time.Second
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); ctx.Err() != nil {
		return fmt.Errorf("the %s command of %s has not ended after %s; it must not wait for the DaemonSet's pods", what, b.Name, commandTimeout)
	} else if err != nil {
		return fmt.Errorf("the %s command of %s: %w: %s", what, b.Name, err, w.target.log.Tail(lastWords))
	}
	return nil
}
