//go:build kind

package kind

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/deploy"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"

	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/kind/image"
)

// make test-kind sets these: the command, and two releases of kube-proxy.
var (
	command = os.Getenv("THROUGHLINE")
	proxies = strings.Fields(os.Getenv("KUBE_PROXIES"))
)

//go:embed testdata
var testdata embed.FS

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// rolled runs the rolling upgrade, which must pass, and returns its folder.
func rolled(t *testing.T, args ...string) string {
	t.Helper()
	out := t.TempDir()
	if said, err := exec.Command(command, append([]string{"run", "--tier=kind", "--focus=^upgrade/rolling$", "--out=" + out}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return filepath.Join(out, "scenarios/upgrade/rolling")
}

// wantInOrder checks a log of the scenario's.
func wantInOrder(t *testing.T, file string, texts ...string) {
	t.Helper()
	log := string(must(os.ReadFile(file)))
	rest := log
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%s lacks %q in its place:\n%s", filepath.Base(file), text, log)
		}
	}
}

const replaced = "let the rolling update replace the pod"

func versionOf(proxy string) string {
	return strings.Fields(string(must(exec.Command(proxy, "--version").Output())))[1]
}

func TestKubeProxyGoesFromVersionToVersionOnACluster(t *testing.T) {
	dir := rolled(t, "--from=kube-proxy:"+proxies[0], "--to=kube-proxy:"+proxies[1])
	older, newer := `version="`+versionOf(proxies[0]), `version="`+versionOf(proxies[1])
	wantInOrder(t, dir+"/target-b.log", older, replaced, newer, replaced, older)
	wantInOrder(t, dir+"/daemonset.log", "rolled back")
	if h := must(history.Load(dir + "/history.json.gz")); len(h.Unserved) > 0 || !slices.ContainsFunc(h.Objects, func(o history.Object) bool {
		return bytes.Contains(o.Body, []byte("endpointslice-controller.k8s.io"))
	}) {
		t.Errorf("Kubernetes wrote no slice, or kube-proxy was refused %v", h.Unserved)
	}
}

func targetFolder(t *testing.T, images map[string]*image.Image) string {
	t.Helper()
	dir := t.TempDir()
	err := errors.Join(os.CopyFS(dir, must(fs.Sub(testdata, "testdata"))), os.CopyFS(dir+"/deploy", deploy.Files))
	for reference, i := range images {
		file := must(os.Create(filepath.Join(dir, strings.NewReplacer("localhost/", "", ":latest", "", ":", "-").Replace(reference)+".tar")))
		err = errors.Join(err, i.Write(file, reference), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestATargetFileInstallsTheAgentOnACluster(t *testing.T) {
	dir := targetFolder(t, map[string]*image.Image{ownImage: image.New(image.Root("/")).Add("throughline", must(os.ReadFile(command)))})
	wantInOrder(t, rolled(t, "--target="+dir+"/agent.yaml")+"/target-b.log", "generation=v2", replaced, "generation=v3", replaced, "generation=v2")
}

func TestATargetFileInstallsKubeProxyAndTheNetworkOnACluster(t *testing.T) {
	images := map[string]*image.Image{}
	for i, proxy := range proxies {
		images[fmt.Sprint("localhost/proxy:", i)] = must(kubeProxyImage("/", proxy)).Take("ip")
	}
	older, newer := `version="`+versionOf(proxies[0]), `version="`+versionOf(proxies[1])
	wantInOrder(t, rolled(t, "--target="+targetFolder(t, images)+"/proxy.yaml")+"/target-b.log", older, replaced, newer, replaced, older)
}

// descendants lists the processes below one.
func descendants(pid int) (below []cluster.Process) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for _, field := range strings.Fields(string(text)) {
			child := must(strconv.Atoi(field))
			below = append(append(below, cluster.Process(child)), descendants(child)...)
		}
	}
	return below
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

func TestAKilledRunLeavesNothingOnACluster(t *testing.T) {
	run := exec.Command(command, "run", "--tier=kind", "--focus=^upgrade/rolling$", "--out="+t.TempDir())
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	var processes []cluster.Process
	var groups string
	eventually(t, "a kubelet runs", func() bool {
		processes = descendants(run.Process.Pid)
		i := slices.IndexFunc(processes, func(p cluster.Process) bool { return nameOf(p) == "kubelet" })
		if i >= 0 {
			groups = string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", processes[i]))))
		}
		return i >= 0
	})
	if err := run.Process.Kill(); err != nil || run.Wait() == nil {
		t.Fatal("the run was not killed", err)
	}
	eventually(t, "every process ends", func() bool { return !slices.ContainsFunc(processes, alive) })
	for line := range strings.Lines(groups) {
		own := regexp.MustCompile(`/.*?throughline-\w+`).FindString(line)
		for _, pattern := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/*"} {
			if left, _ := filepath.Glob(pattern + own); own == "" || len(left) > 0 {
				t.Errorf("of the kubelet's cgroup %s, %v is left", line, left)
			}
		}
	}
}

func nameOf(p cluster.Process) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", p)) // it may have ended
	return strings.TrimSpace(string(name))
}

const (
	shardsRole  = "throughline:test-shards"
	shardsFocus = "^protocol/(tcp-and-udp-on-one-port|drop-tcp|drop-udp|change-protocol|undeclared-protocol)$"
)

func TestMain(m *testing.M) {
	// The table of roles imports this package, and so cannot be imported here.
	if serve := map[string]func(*cluster.Caller) error{shardsRole: runShards, cluster.SupervisorRole: cluster.ServeSupervisor, cluster.CreatorRole: cluster.ServeCreator}[os.Args[0]]; serve != nil {
		cluster.Serve(serve)
	}
	os.Exit(m.Run())
}

func TestTheIndexedJobMergesItsShardsOnACluster(t *testing.T) {
	c, err := cluster.Create(t.Context(), cluster.Options{Nodes: 2})
	if err != nil {
		t.Fatal(err)
	}
	var report reports.Report
	err = c.Converse(t.Context(), shardsRole, func(r *cluster.Role) error {
		if err := r.Send(c.Site); err != nil {
			return err
		}
		return r.Receive(&report)
	})
	if err = errors.Join(err, c.Close()); err != nil {
		t.Fatal(err)
	}
	if len(report.Results) != 5 || report.ExitCode(nil) != 0 {
		t.Errorf("the merged report has %+v", report.Results)
	}
}

// runShards runs deploy/shards.yaml in a world with no scenario, and answers with the merged report.
func runShards(caller *cluster.Caller) error {
	var site cluster.Site
	if err := caller.Receive(&site); err != nil {
		return err
	}
	job := jobOf(&timeline.Timeline{}, installed)
	s := must(newSubstrate(&site, job))
	must(world.New(job, s, nil))
	worker := s.machines.all[1]
	var archive bytes.Buffer
	err := image.New(image.Root(worker.process.Path(""))).Take("sh", "mkdir", "mv").Add("throughline", must(os.ReadFile(command))).Write(&archive, ownImage)
	check(err)
	check(cluster.Load(context.Background(), worker.process, &archive))
	check(s.api.watch("batch/v1", "Job"))
	check(s.api.apply(fields{
		"apiVersion": "v1", "kind": "PersistentVolume", "metadata": fields{"name": "reports"},
		"spec": fields{
			"accessModes": []string{"ReadWriteMany"}, "capacity": fields{"storage": "2Gi"}, "storageClassName": "standard",
			"hostPath": fields{"path": "/var/reports", "type": "DirectoryOrCreate"},
		},
	}))
	m := must(readManifest("shards.yaml"))
	check(m.edit(func(spec *corev1.PodSpec) {
		spec.Containers[0].Args, spec.Containers[0].Resources = []string{"--focus=" + shardsFocus}, corev1.ResourceRequirements{}
	}))
	check(s.api.apply(m[0]))
	check(s.api.apply(m[1]))
	check(s.api.await(func() error {
		switch job := one[batchv1.Job](s.api.cache, "Job", system, m.workload().name); {
		case job != nil && job.Status.Failed > 0:
			logs, _ := worker.run("sh", "-c", "tail /var/log/pods/*shards*/*/*.log") // what there is
			return fmt.Errorf("a shard failed: %s", logs)
		case job == nil || job.Status.CompletionTime == nil:
			return pending("waits for the Job")
		}
		return nil
	}))
	merged, _ := filepath.Glob(worker.process.Path("/var/reports/*/merged/report.json"))
	if len(merged) != 1 {
		return fmt.Errorf("the merged reports are %v", merged)
	}
	return caller.Send(must(reports.Load(merged[0])))
}
