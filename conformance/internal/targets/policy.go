package targets

import (
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
)

// enforcePolicy turns on network policy in the job's native agents.
func enforcePolicy(job *runner.Job) {
	for name, build := range job.Builds {
		if len(build.Command) > 0 && build.Command[0] == agentRole {
			build.Command = append(slices.Clip(build.Command), "--policy")
			// Traffic that gets through cannot show that policy has begun to be enforced.
			build.ReadyURL = "http://127.0.0.1:10256/healthz"
			job.Builds[name] = build
		}
	}
}
