package targets

import (
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

// controllerHealth is where a controller says whether it has done its first full sync.
const controllerHealth = "127.0.0.1:10257"

// controllerBuild is one of the project's own controllers.
func controllerBuild(c timeline.Controller) runner.Build {
	command := []string{runner.ControllerRole, string(c), "--kubeconfig=$(KUBECONFIG)", "--health-address=" + controllerHealth}
	if c == timeline.GatewayController {
		command = append(command, "--proxy-address=$(NODE_IPS)", "--address-range="+objects.Join(network.ExternalIPs[:]))
	}
	return runner.Build{Name: "the " + string(c) + " controller", Command: command, ReadyURL: "http://" + controllerHealth + "/healthz"}
}

// addControllers gives the job the builds of its timeline's controllers.
func addControllers(job *runner.Job) {
	for _, c := range job.Timeline.Controllers {
		job.Builds[c.Host()] = controllerBuild(c)
	}
	if job.Timeline.Runs(timeline.PolicyController) {
		enforcePolicy(job)
	}
}
