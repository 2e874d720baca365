//go:build browser && linux

package reports_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
)

const shownRows = `all("#matrix tr[data-name]").filter((r) => r.checkVisibility()).map((r) => r.dataset.name)`

func TestPageMatrix(t *testing.T) {
	b := startBrowser(t)
	dir := sample(t, upgradeHistory(12, 300))
	b.open(dir, "")
	b.want(`texts("h1, #tally")`, "3 regressions against the baseline,3 passed, 2 failed, 1 known failure, 1 error, 1 missing, 1 skipped")
	b.want(`texts(".panel h2")`, "missing service/gone on proxy 1.0 to 1.1")

	b.click(`tr[data-name="protocol/shared-port"] th`)
	b.want(`texts(".panel .notice")`, "Known failure: the proxy keys Services without their protocol")
	b.want(`document.activeElement.id`, "s-protocol-shared-port")
	b.eval(`history.back() ?? await new Promise((done) => addEventListener("hashchange", done))`)
	b.want(`one(".panel.open").id`, "s-service-gone")

	b.click(`a[href="#tested"]`)
	wantText(t, b.eval(`one(".panel.open").innerText`), "6.1.0", "sha256:fedcba9876543210fedcba98", "--mode=fast", "seed\n7", "version\n1.1")
	b.screenshot("tested")
	b.click(`a[href="#not-run"]`)
	b.want(`texts(".panel h3, .panel li")`, "1 scenario: the target lacks sctp,packet/sctp,1 scenario: not selected,service/left-out")
	b.click(`a[href="#figures"]`)
	b.want(`texts(".figures td")`, "3,12000,1.235")
	b.screenshot("figures")

	b.click(`input[value="pass"]`)
	b.click(`input[value="fail"]`)
	b.want(shownRows, "packet/sctp,protocol/shared-port,service/gone,udp/flood")
	b.click(`input[value="fail"]`)
	b.eval(`(one("#scope").value = "optional", one("#scope").dispatchEvent(new Event("input", {bubbles: true})))`)
	b.want(shownRows, "packet/sctp,service/no-backend")
	b.write("#search", "Convergence")
	b.want(shownRows, "service/no-backend")
	b.want(`texts("#shown, .group th")`, "service,1 of 9 scenarios")
}

func TestPageOfSeveralTargets(t *testing.T) {
	b := startBrowser(t)
	b.open(written(t, run(
		on("one", result("a/x", reports.Pass)), on("two", result("a/x", reports.Fail, "continuity")), on("two", result("a/y", reports.Pass)),
	), nil), "")
	b.want(`texts("#matrix thead th")`, "Scenario,one,two")
	b.want(`texts("tr[data-name] td")`, "pass,fail,,pass")
	b.want(`texts(".panel h2")`, "fail a/x on two")
	b.screenshot("targets")
	b.eval(`(one("#column").value = "0", one("#column").dispatchEvent(new Event("input", {bubbles: true})))`)
	b.want(`texts("#matrix thead th, tr[data-name] > *")`, "Scenario,one,x,pass")
}

func TestPageOfManyScenarios(t *testing.T) {
	b, r := startBrowser(t), run(result("z/last", reports.Fail))
	for i := range 1000 {
		r.Results = append(r.Results, result(fmt.Sprint("a/service-", i), reports.Pass))
	}
	b.open(written(t, r, nil), "")
	b.want(`texts("#shown")`, "501 of 1,001 scenarios. Filter to find the rest.")
	b.want(shownRows+".at(-1)", "z/last")
	b.write("#search", "999")
	b.want(shownRows, "a/service-999")
}

func TestPageTimeline(t *testing.T) {
	b := startBrowser(t)
	b.open(sample(t, upgradeHistory(12, 300)), "#s-upgrade-rollout")
	b.screenshot("light")
	b.want(`texts(".step")`, "0 start traffic,1 upgrade a,2 downgrade a")
	b.want(`texts(".bar.build, .bar.fault")`, "proxy 1.0,proxy 1.1,proxy 1.0,stopped")
	b.want(`all(".open .lanes .mark").map((m) => m.closest(".row").ariaPosInSet + " " + m.className + " " + parseInt(m.style.left))`,
		"2 mark moved 33,3 mark lost 33,4 mark reset 66")
	b.want(`texts(".flagged .label")`, "client>dns:53/UDP held#1,client>dns:53/UDP held#3")
	b.want(`all(".flagged .flag").map((flag) => flag.title.includes("continuity"))`, "true,true")
	b.want(`new Set(all(".flagged")[0].querySelectorAll(".bar").values().map((e) => e.style.background)).size`, "2")
	b.want(`new Set(all(".open .track").map((e) => e.getBoundingClientRect().x + " " + e.clientWidth)).size`, "1")

	b.click(`.open .lanes .row:nth-child(2) .track`)
	b.press("ArrowDown")
	wantText(t, b.eval(`one(".open .inspector").innerText`), "held#2", "198.18.1.2 → 198.19.0.10:53", "1.000s to 1.030s\t3 probes from #100\tlost")

	b.drag(".open .tracks .track", 0.3, 0.4)
	b.want(`texts(".step")`, "0 start traffic,1 upgrade a")
	b.screenshot("zoomed")
	b.click(".open .steps li:nth-child(3) button")
	b.want(`texts(".step")`, "1 upgrade a,2 downgrade a")
	b.click(".open .zoom button:last-child")
	b.want(`texts(".step").length`, "3")

	b.click(".open .tools label")
	b.want(`texts(".lanes .label").map((name) => name.split("#")[1])`, "1,2,3")
}

func TestPageDrawsACanaryAsHarmOnlyIfItFailed(t *testing.T) {
	b, h := startBrowser(t), upgradeHistory(4, 30)
	h.Flows[2].Canary, h.Flows[3].Canary = true, true
	h.Flows[2].Probes[0].Arrivals[0].Pod = "canary-1"
	b.open(sample(t, h), "#s-upgrade-rollout")
	b.want(`all(".canary .waiting, .canary .mark").map((e) => e.className)`, "bar waiting,mark reset")
	b.want(`texts(".legend li").slice(0, 4)`, " udp-0, udp-1, udp-2, stopped")
}

func TestPageGivesEachGroupOfBackendsItsOwnColours(t *testing.T) {
	b, h := startBrowser(t), upgradeHistory(4, 30)
	h.Flows[0].Probes[0].Arrivals[0].Pod, h.Flows[0].Probes[1].Arrivals[0].Pod = "tcp-0", "tcp-1"
	b.open(sample(t, h), "#s-upgrade-rollout")
	const colours = `all(".open .legend i[style]").map((e) => e.style.background)`
	b.want(`new Set(`+colours+`).size`, "5")
	b.want(colours+`.map((c) => c.match(/\d+/g)).map(([red, , blue]) => red - blue > 0 ? "warm" : "cool")`, "cool,cool,warm,warm,warm")
}

func TestPageOfASubset(t *testing.T) {
	b := startBrowser(t)
	b.open(sample(t, subsetHistory(9)), "#s-upgrade-rollout")
	b.screenshot("subset")
	const plots, nodes = `.open [aria-label="Membership and load"]`, `.open [aria-label="Load by node"]`
	wantText(t, b.eval(`texts('`+plots+` .label')`), "at most 6, at the end 6\n1 departure", "times the mean")
	b.want(`all('`+plots+` .zone').map((e) => e.title.split(",")[0])`, "2 of 6 members in zone-a,2 of 6 members in zone-b,2 of 6 members in zone-c,"+
		"1 of 6 members in zone-a,2 of 6 members in zone-b,3 of 6 members in zone-c")
	b.want(`texts('`+nodes+` .label').map((text) => text.split(" ")[0])`, "n0,n3,n1,n4,n2,n5,n8")
	const spans = `all('` + nodes + ` .member').map((e) => parseInt(e.style.left) + "+" + parseInt(e.style.width))`
	b.want(spans, "0+33,0+100,0+100,0+100,0+100,0+100,33+66")
	b.want(`all('`+plots+` .busiest').every((e) => e.offsetHeight > e.nextSibling.offsetHeight && e.nextSibling.offsetHeight > 0)`, "true")
	b.click(".open .steps li:nth-child(3) button")
	b.want(spans, "0+100,0+100,0+100,0+100,0+100,0+100")
}

func TestPageWithTenThousandFlows(t *testing.T) {
	b := startBrowser(t)
	dir, r := t.TempDir(), result("capacity/flows", reports.Fail, "continuity")
	r.Files.History, r.Violations[0].Flow = "scenarios/history.json.gz", "client>dns:53/UDP held#7000"
	must(t, files.WriteJSON(filepath.Join(dir, r.Files.History), upgradeHistory(10000, 6)))
	must(t, run(r).Write(dir, nil))
	if size := len(read(t, dir, "index.html")); size > 2<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	b.open(dir, "")
	b.want(`texts(".flagged .label")`, "client>dns:53/UDP held#7000")
	b.want(`all("*").length < 1000`, "true")
	b.click(".flagged .label")
	b.press("End")
	b.want(`texts("[aria-selected=true] .label")`, "client>dns:53/UDP held#9999")
	b.write(".tools [type=search]", "#4242")
	b.want(`texts(".lanes .label, .tools .muted")`, "1 of 10,000 flows. Drag to zoom, click for details.,client>dns:53/UDP held#4242")
}

func TestPageKeepsTextAsText(t *testing.T) {
	b := startBrowser(t)
	dir, h := t.TempDir(), upgradeHistory(4, 30)
	h.Steps[0].Text, h.Steps[0].Source, h.Flows[0].Name = attack, attack, attack
	h.Processes[0].Build, h.Processes[0].Exit, h.Flows[0].Probes[0].Arrivals[0].Pod = attack, attack, attack
	r, baseline := hostile()
	r.Results[1].Files.History = "scenarios/history.json.gz"
	must(t, files.WriteJSON(filepath.Join(dir, r.Results[1].Files.History), h))
	must(t, r.Write(dir, baseline))
	b.open(dir, "")
	b.click(".flagged .label")
	b.want(`all("img").length`, "0")
	for _, selector := range []string{".open .violation", ".open .inspector", ".open .steps", ".open .legend", ".open .tracks", "#matrix"} {
		wantText(t, b.eval(`one("`+selector+`").textContent`), "<img src=x onerror=alert(1)>", `\x1b[31m`)
	}
	b.want(`all("a").every((a) => a.href.startsWith(new URL(".", location).href))`, "true")
}

// dimText lists the text on screen whose contrast is below the 4.5 of WCAG AA.
const dimText = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const light = (colours) => {
		for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor, ...(e.style.background.match(/rgb\(.*?\)/) ?? [])] : [];
	return all("body *").filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim())).filter((e) => {
		const ratio = light([getComputedStyle(e).color]) / light(behind(e));
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.textContent);
})()`

func TestPageIsAccessible(t *testing.T) {
	b := startBrowser(t)
	dir := sample(t, upgradeHistory(12, 300))
	b.open(dir, "#s-upgrade-rollout")
	const background = `getComputedStyle(document.body).backgroundColor`
	b.prefer("light")
	light := b.eval(background)
	b.want(dimText, "")
	b.prefer("dark")
	b.want(background+` === "`+light+`"`, "false")
	b.want(dimText, "")
	b.screenshot("dark")
	b.click("#theme")
	b.want(background, light)

	var tree struct {
		Nodes []struct{ Role, Name struct{ Value string } }
	}
	b.call("Accessibility.getFullAXTree", object{}, &tree)
	controls := map[string]int{"button": 0, "link": 0, "checkbox": 0, "searchbox": 0, "combobox": 0, "listbox": 0, "option": 0}
	for _, node := range tree.Nodes {
		if _, ok := controls[node.Role.Value]; ok {
			controls[node.Role.Value]++
			if node.Name.Value == "" {
				t.Errorf("a %s has no name", node.Role.Value)
			}
		}
	}
	for role, n := range controls {
		if n == 0 {
			t.Errorf("there is no %s", role)
		}
	}

	b.resize(400, 1400)
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.screenshot("narrow")
}

func TestPageWithoutScripts(t *testing.T) {
	b := startBrowser(t)
	b.call("Emulation.setScriptExecutionDisabled", object{"value": true}, nil)
	b.open(sample(t, upgradeHistory(4, 30)), "")
	b.call("Emulation.setScriptExecutionDisabled", object{"value": false}, nil)
	b.want(`texts("#filters, .lanes")`, "")
	wantText(t, b.eval(`document.body.innerText`), "the flow moved from udp-1 to udp-2", "the testbed dropped 2 packets", "--mode=fast")
}

// timed has one outage of 30 ms, which hit two of the flows. Another flow loses probes that the rules allow it to.
func timed(t *testing.T) string {
	dir, r, h := t.TempDir(), result("upgrade/rollout", reports.Fail, "continuity"), upgradeHistory(6, 300)
	for i := range h.Flows {
		h.Flows[i].Name = fmt.Sprintf("outside-with-a-very-long-name>a-service-with-a-long-name:53/UDP@NodePort(a) held#%d", i)
	}
	h.Flows[3].Probes, h.Flows[4].Probes = h.Flows[2].Probes, h.Flows[2].Probes
	r.Files.History, r.Repeat = "scenarios/history.json.gz", "throughline run --focus rollout"
	v := &r.Violations[0]
	v.Rule, v.Known, v.OutageSeconds, v.Affected = "udp-flow-stays", "kubernetes#122740", 0.03, &reports.Affected{}
	for _, i := range []int{2, 3} {
		v.Affected.Flows = append(v.Affected.Flows, reports.Outage{Flow: h.Flows[i].Name, StartSeconds: 1, Seconds: 0.03})
	}
	must(t, files.WriteJSON(filepath.Join(dir, r.Files.History), h))
	must(t, run(r, result("a/x", reports.Pass)).Write(dir, nil))
	return dir
}

func TestPageDrawsAnOutageAtItsLengthOnEveryFlow(t *testing.T) {
	b := startBrowser(t)
	b.resize(1200, 600)
	b.open(timed(t), "")
	b.want(`all(".lanes .flag").map((e) => Math.round(100 * e.offsetWidth / e.parentElement.clientWidth))`, "1,1")
	b.want(`all(".lanes .expected").map((e) => e.closest(".row").ariaPosInSet)`, "5")
	b.want(`all(".lanes .label span + span").every((e) => e.getBoundingClientRect().right <= e.parentElement.getBoundingClientRect().right)`, "true")
	b.click(".open .tools label")
	b.want(`texts(".lanes .label").map((name) => name.split("#")[1])`, "1,2,3")
	b.click(".flagged .label")
	b.want(`one(".open .inspector").getBoundingClientRect().bottom <= innerHeight + 1`, "true")
	b.click(".open .step:nth-child(3)")
	b.want(`texts(".step")`, "1 upgrade a,2 downgrade a")
	b.click("button.copy")
	b.want(`getSelection() + " " + one(".command").tabIndex`, "throughline run --focus rollout 0")
}

func TestPageFindsRulesAndReportsAndKeepsItsFilter(t *testing.T) {
	b, dir := startBrowser(t), timed(t)
	b.open(dir, "#s-gone")
	b.want(`texts(".panel h2")`, "Not in this report")
	b.write("#search", "122740 udp-flow")
	b.want(shownRows, "upgrade/rollout")
	b.click(`tr[data-name="upgrade/rollout"] th`)
	b.eval(`(one("#search").value = "", one("#search").dispatchEvent(new Event("input", {bubbles: true})))`)
	b.eval(`history.back() ?? await new Promise((done) => addEventListener("hashchange", done))`)
	b.want(shownRows+` + " " + one("#search").value`, "upgrade/rollout 122740 udp-flow")
}

func TestPageFirstScreenNamesBuildsAndWhatDidNotRun(t *testing.T) {
	b := startBrowser(t)
	against, partial, merged := sample(t, upgradeHistory(4, 30)), load(t, "testdata/schema-1.json"), t.TempDir()
	partial.Run.Partial, partial.Run.Unfinished = true, []string{"a/left"}
	merge(t, merged, against, written(t, run(on("other", result("a/x", reports.Pass))), nil))
	for dir, unrun := range map[string]string{against: "2 of 10 scenarios", written(t, partial, nil): "3 of 10 scenarios", merged: "2 of 10 scenarios"} {
		b.resize(400, 800)
		b.open(dir, "#figures")
		wantText(t, b.eval(`one("header").innerText`), "from ", " 1.0", "to ", " 1.1", unrun+" did not run")
		b.want(`document.documentElement.scrollWidth <= innerWidth && all("#figures .scroller").every((e) => e.getBoundingClientRect().right <= innerWidth)`, "true")
	}
}

func TestPageOfAReviewAndOfMeasurements(t *testing.T) {
	b := startBrowser(t)
	b.open(written(t, reviewed(), nil), "")
	b.want(`texts("#review .badge")`, "not safe,not safe,safe")
	b.want(dimText, "")
	b.click(`#review .files a`)
	b.want(`one(".panel.open").id`, "s-service-shop.web")

	r := run(result("measure/10-services", reports.Pass))
	r.Measurements = []reports.Measurement{{Target: "one", Services: 10, StartSeconds: 1}, {Target: "one", Services: 1000, StartSeconds: 2}, {Target: "two", Services: 100}}
	b.open(written(t, r, nil), "")
	b.want(`all("#plots figure:first-child polyline").map((e) => e.getAttribute("points"))`, "60,91 330,12,195,170")
}
