package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	clusterIP = "^service/cluster-ip$"
	// twoScenarios run in this order, one at a time.
	twoScenarios = "^service/(cluster-ip|node-port)$"
)

func (u user) has(name string) bool {
	_, err := os.Stat(filepath.Join(u.dir, name))
	return err == nil
}

func (u user) start(args ...string) *exec.Cmd {
	u.Helper()
	command := u.command(args...)
	if err := command.Start(); err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return command
}

// hangsSecond writes a target that works in one scenario. In any later one it says so and hangs, while the file "hang" exists.
func (u user) hangsSecond() {
	u.write("hang", "")
	u.target(`if [ -e hang ] && [ -e "seen-$NODE_NAME" ]; then echo about to hang; touch hung; exec sleep 600; fi
touch "seen-$NODE_NAME"; exec "$SELF" agent`, "deadline: 10m")
}

func TestTheRepeatLineLeavesTheReportAndWorksFromACopy(t *testing.T) {
	u := newUser(t)
	u.run(1, "explore", "--target", "native:v1", "--seeds", "1..12")
	before := u.read("out/report.json")
	results := u.report("out").Results
	failed := results[slices.IndexFunc(results, func(r reports.Result) bool { return r.Verdict == reports.Fail })]
	words := strings.Fields(failed.Repeat)[1:]
	u.run(1, words...)
	if u.read("out/report.json") != before || !u.has("out/"+failed.Files.History) {
		t.Errorf("%s changed the report", failed.Repeat)
	}

	elsewhere := user{T: t, dir: t.TempDir(), self: u.self}
	if err := os.Rename(filepath.Join(u.dir, "out"), filepath.Join(elsewhere.dir, "artifact")); err != nil {
		t.Fatal(err)
	}
	elsewhere.run(1, words...)
}

func TestARunThatIsEndedKeepsWhatItHasAndCanBeResumed(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			u.run(0, "run", "--tier", "sim", "--focus", twoScenarios)
			u.hangsSecond()
			args := []string{"run", "--target", "target.yaml", "--focus", twoScenarios, "--parallel", "1"}
			command := u.start(args...)
			u.eventually("the second scenario hangs", func() bool { return u.has("hung") })
			u.expectText(u.run(2, "run", "--tier", "sim", "--focus", clusterIP), "another run is writing")
			u.eventually("its log is on the disk", func() bool {
				logs, _ := filepath.Glob(filepath.Join(u.dir, "out/scenarios/_unfinished/service/*/target-a.log"))
				return len(logs) == 1 && strings.Contains(u.read(strings.TrimPrefix(logs[0], u.dir)), "about to hang")
			})
			_, _ = command.Process.Signal(signal), command.Wait()

			left := u.report("out")
			if !left.Run.Partial || len(left.Results) != 1 || left.Results[0].Target != "mine" || left.Results[0].Verdict != reports.Pass || left.ExitCode(nil) != 2 {
				t.Fatalf("the folder has the run %+v and the results %+v", left.Run, left.Results)
			}
			if err := os.Remove(filepath.Join(u.dir, "hang")); err != nil {
				t.Fatal(err)
			}
			if output := u.run(0, append(args, "--resume")...); strings.Contains(output, "] pass        "+left.Results[0].Scenario) {
				t.Errorf("the finished scenario ran again:\n%s", output)
			}
			if whole := u.report("out"); whole.Run.Partial || len(whole.Results) != 2 {
				t.Errorf("the resumed run has %+v and %d results", whole.Run, len(whole.Results))
			}
		})
	}
}

func TestARunThatIsStoppedAtOnceLeavesTheFullReport(t *testing.T) {
	u := newUser(t)
	u.run(0, "run", "--tier", "sim", "--focus", twoScenarios)
	before := u.read("out/report.json")
	u.target("touch hung; exec sleep 600", "deadline: 10m")
	command := u.start("run", "--target", "target.yaml", "--focus", clusterIP)
	u.eventually("the target runs", func() bool { return u.has("hung") })
	if meanwhile := u.report("out"); meanwhile.ExitCode(nil) != 2 {
		t.Error("the last run's report is still green while another runs")
	}
	_, _ = command.Process.Signal(syscall.SIGINT), command.Wait()
	if u.read("out/report.json") != before {
		t.Errorf("the report is now:\n%s", u.read("out/report.json"))
	}
}

func TestAFullDiskLeavesATrueReport(t *testing.T) {
	u := newUser(t)
	command := u.command()
	command.Path, command.Args = "/bin/sh", []string{"sh", "-c",
		`mkdir out && mount -t tmpfs -o size=900k none out && { "$0" run --tier sim --focus ^service/; status=$?; cp out/report.json .; exit $status; }`, u.self}
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	u.expectText(u.finish(command, 2), "is full", "--resume")
	if left := u.report("report.json"); !left.Run.Partial || !slices.ContainsFunc(left.Results, func(r reports.Result) bool { return r.Verdict == reports.Pass }) {
		t.Errorf("the report has the run %+v and %d results", left.Run, len(left.Results))
	}
}

func TestARunDoesNotReplaceItsOwnBaseline(t *testing.T) {
	u := newUser(t)
	u.run(0, "run", "--tier", "sim", "--focus", onePort)
	for _, baseline := range []string{"out/report.json", "./out"} {
		u.expectText(u.run(2, "run", "--tier", "sim", "--target", "native:v1", "--focus", onePort, "--baseline", baseline), "its own baseline")
	}
}

func TestALostFeatureFailsUnlessTheBaselineAcceptsIt(t *testing.T) {
	u := newUser(t)
	u.target(`exec "$SELF" agent`, "")
	u.write("old.yaml", u.read("target.yaml")+"features: [hairpin]")
	args := []string{"run", "--from", "old.yaml", "--to", "target.yaml", "--focus", "^service/hairpin$"}
	u.expectText(u.run(1, args...), "hairpin")
	if r := u.report("out"); !slices.Equal(r.LostFeatures, []timeline.Feature{timeline.FeatureHairpin}) || r.Results[0].Verdict == reports.Unsupported {
		t.Errorf("the report has the lost features %v and the verdict %s", r.LostFeatures, r.Results[0].Verdict)
	}
	u.expectText(u.read("out/junit.xml"), `type="lost feature"`)
	u.write("known.json", `{"schema": 1, "lostFeatures": ["hairpin"], "results": []}`)
	u.run(0, append(args, "--baseline", "known.json")...)
}

func TestADeadTargetIsNoKnownFailure(t *testing.T) {
	u := newUser(t)
	u.write("dead.yaml", "name: mine\ncommand: [/bin/false]")
	u.write("known.json", `{"schema": 1, "results": [{"scenario": "service/cluster-ip", "tier": "netns", "verdict": "fail", "reason": "It is known."}]}`)
	u.run(1, "run", "--target", "dead.yaml", "--focus", clusterIP, "--baseline", "known.json")
}

func TestABaselineEntryThatCanMatchNothingIsAnError(t *testing.T) {
	u := newUser(t)
	for entry, says := range map[string]string{
		`"scenario": "service/cluster-ip", "tier": "NETNS"`:                                                                  "NETNS",
		`"scenario": "service/clusterip", "tier": "sim"`:                                                                     "no such scenario",
		`"scenario": "service/cluster-ip", "tier": "sim", "violations": [{"promise": "availability", "rule": "be-perfect"}]`: "no rule",
	} {
		u.write("known.json", `{"schema": 1, "results": [{`+entry+`, "verdict": "fail"}]}`)
		u.expectText(u.run(2, "run", "--tier", "sim", "--focus", clusterIP, "--baseline", "known.json"), says)
	}
}

func TestAPassSaysHowManyRequirementsWereNotRun(t *testing.T) {
	u := newUser(t)
	u.target(`exec "$SELF" agent`, "")
	u.expectText(u.run(0, "run", "--target", "target.yaml", "--focus", "^service/(cluster-ip|hairpin)$"), "1 of Kubernetes' requirements")
}
