package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

const onePort = "^protocol/tcp-and-udp-on-one-port$"

func TestAProtocolBlindBuildFailsSeparationWithEvidence(t *testing.T) {
	u := newUser(t)
	output := u.run(1, "run", "--target", "native:v1", "--focus", onePort)
	u.expectText(output, "breaks separation", "flow", "packet", "step 1, start traffic", "--target native:v1 --focus '"+onePort+"'", "0 passed, 1 failed")
	result := u.report("out").Results[0]
	files := "out/scenarios/" + result.Scenario + "/"
	u.expectText(u.read(files+"state-a-after.txt"), "default/dns", "/ANY")
	u.expectText(u.read(files+"target-a.log"), "start native:v1")
	if bad := result.Violations[0].Packet; bad == nil || !captured(u, u.read(files+"packets.pcapng"), bad) {
		t.Errorf("the capture lacks the first bad packet, %+v", bad)
	}

	u.expectText(u.run(1, "report", "recheck", "out"), "breaks separation")
	u.run(0, "run", "--timeline", files+"timeline.json", "--out", "fixed")
	u.run(0, "run", "--target", "native:v1", "--focus", onePort, "--baseline", "out", "--out", "known")
	u.run(0, "report", "diff", "out", "fixed")
	u.expectText(u.run(1, "report", "diff", "fixed", "known"), "separation")
}

func captured(u user, capture string, bad *reports.Packet) bool {
	reader, err := pcapgo.NewNgReader(strings.NewReader(capture), pcapgo.DefaultNgReaderOptions)
	for range len(capture) {
		var data []byte
		if err == nil {
			data, _, err = reader.ReadPacketData()
		}
		if err != nil {
			break
		}
		packet := gopacket.NewPacket(data, reader.LinkType(), gopacket.Default)
		if ip, ports := packet.NetworkLayer(), packet.TransportLayer(); ip != nil && ports != nil &&
			ip.NetworkFlow().Src().String()+":"+ports.TransportFlow().Src().String() == bad.From {
			return true
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped one would be a truncated file
		u.Error(err)
	}
	return false
}

func TestTargetsThatOnlySeemToWorkFail(t *testing.T) {
	const firstStart = `if mkdir "$STATE_DIR/started"; then exec "$SELF" agent; fi; `
	for name, c := range map[string]struct {
		script, more, says string
		promises           []timeline.Promise
	}{
		"does nothing":   {"exec sleep 600", "deadline: 1s", "does not act on changes", nil},
		"exits at once":  {"echo no licence", "", "exit status 0: no licence", nil},
		"is never ready": {`exec "$SELF" agent`, "deadline: 1s\nready: {command: ['false']}", "was not ready", nil},
		"leaves its old rules to do the work": {
			firstStart + "exec sleep 600", "deadline: 5s", "does not act on changes", nil,
		},
		"wipes its rules when it restarts": {
			`"$SELF" agent cleanup; exec "$SELF" agent`, "", "", []timeline.Promise{timeline.Continuity, timeline.Availability},
		},
		"drops everything for 20 ms": {
			firstStart + actAs + `=outage "$SELF"; exec "$SELF" agent`, "", "", []timeline.Promise{timeline.Continuity},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.target(c.script, c.more)
			u.expectText(u.run(1, "run", "--target", "target.yaml", "--focus", "^restart/graceful$"), c.says)
			result := u.report("out").Results[0]
			for _, promise := range c.promises {
				if !slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise == promise && v.Step.Index > 1 }) {
					t.Errorf("no restart broke %s: %+v", promise, result.Violations)
				}
			}
		})
	}
}

func TestATargetFileGetsItsEnvironmentHooksAndSignal(t *testing.T) {
	u := newUser(t)
	u.target(`
trap 'echo "asked to stop"; exit' USR1
echo "on $NODE_NAME at $NODE_IP by $DEVICE with $POD_CIDR in $CLUSTER_CIDR, as $(cat /proc/sys/kernel/hostname)"
echo "start $(ls "$STATE_DIR" | wc -l) with ${LEAKED:-no leak}"; mktemp -p "$STATE_DIR"
"$SELF" agent &
wait`, `
stopSignal: USR1
ready: {http: "http://localhost:10256/healthz"}
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: "settings-$(NODE_NAME)"}}]
hooks:
  podAttached: [echo, "attached $(POD_NAME) at $(POD_IP)"]
  beforeDowngrade: [echo, "going back"]`)
	command := u.command("run", "--target", "target.yaml", "--focus", "^upgrade/busy-flows$|^service/cluster-ip-ipv6$")
	command.Env = append(command.Env, "LEAKED=a leak")
	u.expectText(u.finish(command, 0), "1 passed, 0 failed, 1 skipped", "does not declare [ipv6]")
	log := u.read("out/scenarios/upgrade/busy-flows/target-a.log")
	u.expectText(log, "on a at 198.18.0.1 by eth0 with 198.19.1.0/24 in 198.19.0.0/16, as a", "start 0 with no leak", "start 4 with", "asked to stop")
	if strings.Count(log, "attached app-1 at 198.19.1.2") != 1 || strings.Count(log, "going back") != 2 {
		t.Errorf("hooks ran too often or too seldom:\n%s", log)
	}
	u.run(2, "run", "--target", "target.yaml", "--focus", "^service/cluster-ip-ipv6$")
}

func TestFailuresAreAttributedAndFixesShown(t *testing.T) {
	u := newUser(t)
	u.run(1, "run", "--from", "native:v3", "--to", "native:v1", "--focus", onePort, "--out", "worse")
	if v := u.report("worse").Results[0].Violations[0]; v.Origin != reports.OriginUpgrade {
		t.Errorf("got %+v", v)
	}
	u.run(0, "run", "--from", "native:v1", "--to", "native:v3", "--focus", onePort, "--out", "better")
	if fixed := u.report("better").Results[0].Fixed; !slices.Contains(fixed, timeline.Separation) {
		t.Errorf("the fixes are %v", fixed)
	}
	u.expectText(u.run(0, "report", "merge", "--out", "both", "worse", "better"), "1 passed, 1 failed")
}

func TestManifestsFromStdinAreTestedOrListed(t *testing.T) {
	u := newUser(t)
	command := u.command("run", "--manifests", "-")
	command.Stdin = strings.NewReader(`
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, ports: [{port: 5432}]}}`)
	u.expectText(u.finish(command, 0), "service/default.db", "1 passed, 0 failed, 1 skipped")
}
