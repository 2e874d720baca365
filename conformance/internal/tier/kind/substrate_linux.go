package kind

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/realapi"
	"github.com/throughline/throughline/topology/sandbox"
)

// substrate is the tier's world.Substrate.
type substrate struct {
	live.Clock
	job *runner.Job

	api      *api
	proxy    *apiProxy
	scenario *scenarioAPI
	machines *machines
	pods     *pods
	set      *daemonSet
	webhook  *rolloutWebhook

	// nodes and taps are by the timeline's names.
	nodes map[string]*network.Host
	taps  map[string]*network.Tap
	// balancers is nil without a cloud.
	balancers *live.Balancers
	// proxies are by machine.
	proxies     map[*machine]*process
	controllers []controller
}

// controller is the process of one of the native controllers.
type controller struct {
	*process
	component runner.Component
}

func newSubstrate(site *cluster.Site, job *runner.Job) (*substrate, error) {
	s := &substrate{Clock: live.NewClock(), job: job, nodes: map[string]*network.Host{}, taps: map[string]*network.Tap{}, proxies: map[*machine]*process{}}
	proxy := job.Builds[timeline.To].Proxy()
	target, err := workloadOf(proxy)
	if err != nil {
		return nil, err
	}
	namespaces, err := live.NewNetwork(job, s.Clock)
	if err != nil {
		return nil, err
	}
	s.api = &api{watched: map[[2]string]bool{}}
	s.machines = &machines{api: s.api, site: site, network: namespaces, extension: namespaces.Extend(), ownNetwork: proxy.Installation == nil || !proxy.Installation.Network}
	s.pods = &pods{api: s.api, selection: newSelection(&job.Timeline), byName: map[string]*pod{}}
	s.set = &daemonSet{workload: target, builds: job.Builds, machines: s.machines, clock: s.Clock}
	s.webhook = &rolloutWebhook{target: target, gated: []workload{target}}
	return s, nil
}

// Connect also readies the cluster's nodes.
func (s *substrate) Connect(recorder *world.Recorder) (world.Cluster, error) {
	site := s.machines.site
	config, err := clientcmd.BuildConfigFromFlags("", site.Kubeconfig())
	if err != nil {
		return nil, err
	}
	// The nodes are on a bridge of this machine.
	config.Proxy = http.ProxyURL(nil)
	if s.api.objects, err = realapi.NewObjects(config); err != nil {
		return nil, err
	}
	places, _ := place(&s.job.Timeline, len(site.Nodes)) // the tier has looked
	names := map[string]string{}
	for name, i := range places {
		names[site.Nodes[i]] = name
	}
	var foreign []string
	if s.set.namespace != timeline.Namespace {
		foreign = append(foreign, s.set.namespace)
	}
	s.api.cache = newCache(recorder.Watched, names, foreign...)
	for _, kind := range [][2]string{{"v1", "Node"}, {"v1", "Namespace"}, {"v1", "Pod"}, {"v1", "Service"}, {"discovery.k8s.io/v1", "EndpointSlice"}} {
		if err := s.api.watch(kind[0], kind[1]); err != nil {
			return nil, err
		}
	}
	if err := s.machines.find(); err != nil {
		return nil, err
	}
	if err := s.machines.prepare(archivesOf(s.job, s.machines.controlPlane())); err != nil {
		return nil, err
	}
	s.proxy, err = newAPIProxy(config, s.machines.controlPlane())
	s.scenario = &scenarioAPI{api: s.api, proxy: s.proxy, machines: s.machines, pods: s.pods, applied: map[timeline.ObjectRef]bool{}, defined: map[string]bool{}}
	return s.scenario, err
}

func (s *substrate) addProxy(m *machine, log *sandbox.Log) *process {
	s.proxies[m] = &process{machine: m, workload: s.set.workload, folder: nodeFolder, gate: &gate{}, log: log, clock: s.Clock, set: s.set, webhook: s.webhook}
	return s.proxies[m]
}

func (s *substrate) AddBalancers(cloud *provider.Provider, count int) (_ world.Balancers, err error) {
	if s.balancers, err = s.machines.network.NewBalancers(cloud, count, s.job.Seed, s.nodes); err != nil {
		return nil, err
	}
	controlPlane := s.machines.controlPlane()
	return s.balancers, controlPlane.serve(controlPlane.address(cloudPort), cloudapi.Handler(renamed(cloud, s.api.names)))
}

func (s *substrate) AddOutside(_ string, via world.Node) (_ world.Host, err error) {
	var ns *network.Host
	if n, routed := via.(*node); routed {
		ns, err = s.machines.network.AddOutside(n.Namespace)
	} else {
		ns, err = s.balancers.AddClient(s.machines.network)
	}
	if err != nil {
		return nil, err
	}
	return s.machines.hostOn(ns), nil
}

// controllerManifests has the file in deploy/ for each role.
var controllerManifests = map[timeline.Role]string{
	timeline.GatewayRole: "gateway.yaml", timeline.MembersRole: "members.yaml", timeline.PolicyRole: "policy.yaml", timeline.SubsetRole: "subsets.yaml",
}

// AddController puts a controller on the control plane, which no scenario takes away.
func (s *substrate) AddController(host string, log *sandbox.Log) (world.Controller, error) {
	build := s.job.Builds[timeline.To]
	c := build[slices.IndexFunc(build, func(c runner.Component) bool { return c.Slot == host })]
	m, err := readManifest(controllerManifests[c.Roles[0]])
	if err != nil {
		return nil, err
	}
	p := &process{machine: s.machines.controlPlane(), workload: m.workload(), folder: m.workload().name, log: log, clock: s.Clock}
	p.gate, err = s.proxy.openGate(p.machine, p.machine.address(firstControllerPort+len(s.controllers)))
	s.controllers, s.webhook.gated = append(s.controllers, controller{p, c}), append(s.webhook.gated, p.workload)
	return p, err
}

func (s *substrate) Boot() error {
	startWebhook := func() error { return s.webhook.start(s.api, s.machines.controlPlane(), s.proxy) }
	for _, stage := range []func() error{s.machines.extension.Announce, s.configure, startWebhook, s.deployControllers, s.startNetwork} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

// configure writes the settings that the manifests in deploy/ read.
func (s *substrate) configure() error {
	if err := s.api.applyManifest("namespace.yaml", nil); err != nil {
		return err
	}
	return s.api.apply(fields{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": fields{"name": "throughline", "namespace": system},
		"data": fields{
			"api-host": "127.0.0.1", "api-port": strconv.Itoa(gatePort), "cluster-cidr": objects.Join(network.Pods[:]),
			"gateway-addresses": objects.Join(network.ExternalIPs[:s.machines.network.Families]),
			"cloud":             "http://" + s.machines.controlPlane().address(cloudPort),
		},
	})
}

// deployControllers needs the webhook at work, which keeps their pods waiting.
func (s *substrate) deployControllers() error {
	for _, c := range s.controllers {
		err := s.api.applyManifest(controllerManifests[c.component.Roles[0]], func(spec *corev1.PodSpec) {
			running(c.component, c.folder)(spec)
			spec.NodeSelector = map[string]string{corev1.LabelHostname: c.machine.name}
			spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startNetwork waits until the nodes can take pods. A target that is their network has to start for that,
// also on a machine that the timeline does not use: it may bear the target's other pods, or a controller.
func (s *substrate) startNetwork() error {
	for _, m := range s.machines.all {
		if s.machines.ownNetwork {
			break
		}
		if s.proxies[m] == nil {
			s.addProxy(m, &sandbox.Log{})
		}
		if err := s.proxies[m].run(s.job.First, s.job.Builds[s.job.First].Proxy()); err != nil {
			return err
		}
	}
	return s.machines.onEach(func(m *machine) error {
		if m.kubeletStopped {
			return nil
		}
		return m.awaitReady()
	})
}

func (s *substrate) Poll() error {
	err := errors.Join(s.api.err(), s.machines.network.Probes.Engine.Err())
	if s.balancers != nil {
		err = errors.Join(err, s.balancers.Err())
	}
	return err
}

// Starved is the time for which anything on the machine has waited for a processor: a
// change passes through the API server, the controllers and the kubelets before the target has it.
func (*substrate) Starved() time.Duration { return awake.Pressure("/proc/pressure/cpu").Total() }

func (s *substrate) Evidence(around []history.Time) runner.Files {
	for _, p := range s.proxies {
		p.readLogs()
	}
	for _, c := range s.controllers {
		c.readLogs()
	}
	files := runner.Files{"daemonset.log": []byte(s.set.log.String())}
	live.AddCapture(files, s.taps, s.Began(), around)
	return files
}
