package targets

import (
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// controllerHealth is where a controller says whether it has done its first full sync.
const controllerHealth = "127.0.0.1:10257"

// controllerBuild is one of the project's own controllers.
func controllerBuild(c timeline.Controller) runner.Build {
	return runner.Build{
		Name:     "the " + string(c) + " controller",
		Command:  []string{runner.ControllerRole, string(c), "--kubeconfig=$(KUBECONFIG)", "--health-address=" + controllerHealth},
		ReadyURL: "http://" + controllerHealth + "/healthz",
	}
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
