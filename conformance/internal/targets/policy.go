package targets

import (
	"slices"

	"github.com/throughline/throughline/conformance/runner"
)

// enforcePolicy turns on network policy in the job's native agents.
func enforcePolicy(job *runner.Job) {
	for name, build := range job.Builds {
		if len(build.Command) > 0 && build.Command[0] == agentRole {
			build.Command = append(slices.Clip(build.Command), "--policy")
			job.Builds[name] = build
		}
	}
}
