package netns

import (
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
)

// Tier is the tier's name in reports.
const Tier = "netns"

// WorldRole is the argv[0] by which the executable knows that it is to be a world.
const WorldRole = runner.RolePrefix + "world"

// Limits says what the tier cannot do. NoIPv6 says why this machine has no IPv6, or is empty.
func Limits(job *runner.Job, noIPv6 string) world.Limits {
	lacks := map[world.Ability]string{world.InterruptedWrites: "only the tier sim can interrupt a target between two writes"}
	if cni := job.Builds[job.First].CNI(); cni != nil && cni.Primary {
		lacks[world.ChosenAddresses] = "the target's network plugin chooses each pod's address"
	}
	if job.Builds[job.First].CNI() != nil {
		lacks[world.Reboots] = "after a reboot, the target's network plugins would have to set every pod up again"
	}
	if noIPv6 != "" {
		lacks[world.IPv6] = "this machine has no IPv6: " + noIPv6
	}
	return world.Limits{Lacks: lacks}
}
