// The states of a run, in the order of chart.State.
const STATES = [
  { name: "answered", text: "answered" },
  { name: "in-flight", text: "in flight at the end" },
  { name: "refused", text: "refused", sign: "○" },
  { name: "reset", text: "reset", sign: "■" },
  { name: "lost", text: "lost", sign: "✕" },
  { name: "resent", text: "sent again by TCP", sign: "▲" },
  { name: "corrupt", text: "corrupted", sign: "≠" },
];
const MOVED = { name: "moved", text: "changed backend", sign: "◆" };

// ROW is the height of a lane in pixels, as --row is.
const ROW = 20;

function decodeRun([start, length, state, seq, probes, moves, ...backends]) {
  return { start, end: start + length, state: STATES[state], seq, probes, moves, backends };
}

// A canary is sent before its change is in effect, so its losses are no harm unless it broke a promise.
function waits(lane) {
  return lane.canary && lane.flags.length === 0;
}

// harms reports whether a run lies within an outage. Any other loss is one that the rules allow, as when a Service has no backend.
// A report of an earlier release flags only the first of several flows, and has no lengths.
function harms(lane, run) {
  return !lane.timed || lane.flags.some((flag) => run.end >= flag.at && run.start <= flag.at + flag.length);
}

function marksOf(lane, run) {
  if (waits(lane)) return [];
  return [...(run.state.sign && harms(lane, run) ? [run.state] : []), ...(run.moves ? [MOVED] : [])];
}

function kindOf(lane, run) {
  if (!run.state.sign) return waits(lane) && run.state !== STATES[0] ? "waiting" : run.state.name;
  return waits(lane) ? "waiting" : harms(lane, run) ? run.state.name : "expected";
}

// nameLabel cuts a long name in the middle, since flows differ at their ends.
function nameLabel(name) {
  const tail = name.search(/(\(\S*\))? \S*$/);
  const parts = tail > 0 ? [name.slice(0, tail), name.slice(tail)] : [name];
  return el("div", { class: "label split", title: name }, ...parts.map((part) => el("span", {}, part)));
}

// Lanes is the list of flows. Only the rows in view exist, however many flows there are.
class Lanes {
  constructor(chart, axis, id) {
    Object.assign(this, { chart, axis, id, selected: null });
    const timed = chart.flags.every((flag) => flag.length || flag.lane < 0);
    this.all = chart.lanes.map((lane, index) => ({ ...lane, index, timed, runs: lane.runs.map(decodeRun), flags: [] }));
    for (const flag of chart.flags) this.all[flag.lane]?.flags.push(flag);
    this.shown = this.all;
    this.colours = backendColours(chart.backends, this.all);
    this.sheet = el("div", { role: "presentation" });
    this.inspector = el("div", { class: "inspector", role: "status", tabindex: -1 });
    this.node = el("div", {
      class: "lanes", role: "listbox", tabindex: 0,
      "aria-label": "Flows. Up and down pick one, plus and minus zoom, left and right move in time.",
      scroll: () => this.draw(),
      keydown: (event) => this.press(event),
    }, this.sheet);
    axis.listeners.push(() => this.draw());
  }

  filter(text, disturbedOnly) {
    const disturbed = (lane) => lane.flags.length > 0 || lane.runs.some((run) => marksOf(lane, run).length > 0);
    this.shown = this.all.filter((lane) => lane.name.toLowerCase().includes(text) && (!disturbedOnly || disturbed(lane)));
    this.node.scrollTop = 0;
    this.draw();
  }

  draw() {
    this.sheet.style.height = `${Math.max(this.shown.length, 1) * ROW}px`;
    const first = Math.max(Math.floor(this.node.scrollTop / ROW) - 4, 0);
    const last = Math.ceil((this.node.scrollTop + this.node.clientHeight) / ROW) + 4;
    this.sheet.replaceChildren(...this.shown.slice(first, last).map((lane, i) => this.row(lane, first + i)));
  }

  row(lane, position) {
    const { axis, chart } = this;
    const track = el("div", { class: "track", "aria-hidden": true });
    // Harm is drawn last, so that nothing covers it.
    for (const run of lane.runs.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state))) {
      const bar = el("div", { class: `bar ${kindOf(lane, run)}`, title: this.describe(run).join("  ") });
      if (run.state === STATES[0] && run.backends.length > 0) {
        bar.style.background = stripes(run.backends, this.colours);
        const wide = Math.min(axis.share(run.end), 1) - Math.max(axis.share(run.start), 0) > 0.09;
        if (wide && run.backends.length === 1) bar.append(chart.backends[run.backends[0]]);
      }
      axis.place(track, bar, run.start, run.end);
    }
    for (const step of chart.steps) axis.place(track, el("div", { class: "rule" }), step.start);
    for (const flag of lane.flags) placeFlag(axis, track, flag);
    for (const run of lane.runs) {
      for (const mark of marksOf(lane, run)) {
        axis.place(track, el("div", { class: `mark ${mark.name}`, title: this.describe(run).join("  ") }, mark.sign), run.start);
      }
    }
    const row = el("div", {
      id: `${this.id}:${lane.index}`, role: "option",
      class: `row${lane.flags.length ? " flagged" : ""}${lane.canary ? " canary" : ""}`,
      "aria-selected": lane === this.selected, "aria-posinset": position + 1, "aria-setsize": this.shown.length,
      click: () => {
        this.select(lane);
        this.inspector.scrollIntoView({ block: "nearest" });
      },
    }, nameLabel(lane.name), track);
    row.style.top = `${position * ROW}px`;
    return row;
  }

  // describe tells a run in words: when, which probes, what became of them, and where they went.
  describe(run) {
    const names = run.backends.map((b) => this.chart.backends[b]);
    const where = names.slice(0, 12).join(", ") + (names.length > 12 ? ` and ${names.length - 12} more` : "");
    return [
      `${seconds(run.start)} to ${seconds(run.end)}`,
      `${count(run.probes, "probe")} from #${run.seq}`,
      run.state.text + (run.moves ? `, ${count(run.moves, "change")} of backend` : ""),
      where,
    ];
  }

  reveal(lane) {
    const top = this.shown.indexOf(lane) * ROW, { node } = this;
    node.scrollTop = Math.min(Math.max(node.scrollTop, top + 2 * ROW - node.clientHeight), top - ROW);
    this.draw();
  }

  select(lane) {
    this.selected = lane;
    this.reveal(lane);
    this.node.setAttribute("aria-activedescendant", `${this.id}:${lane.index}`);
    this.inspector.tabIndex = 0;
    const cells = (tag, texts) => el("tr", {}, ...texts.map((text) => el(tag, {}, text)));
    this.inspector.replaceChildren(
      el("p", {}, el("strong", {}, lane.name), ` ${lane.route ?? ""}`, lane.canary ? " (a canary: the testbed sends it until a change of its own is in effect)" : ""),
      ...lane.flags.map((flag) => el("p", {}, `breaks ${describeFlag(flag)}`)),
      lane.runs.length === 0 ? "It sent nothing." : el("table", {},
        cells("th", ["time", "probes", "outcome", "reached"]), ...lane.runs.map((run) => cells("td", this.describe(run)))),
    );
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const at = this.shown.indexOf(this.selected), { axis } = this;
    const pick = (position) => {
      const lane = this.shown[Math.min(Math.max(position, 0), this.shown.length - 1)];
      if (lane) this.select(lane);
    };
    const action = {
      ArrowDown: () => pick(at + 1), ArrowUp: () => pick(at - 1),
      PageDown: () => pick(at + 20), PageUp: () => pick(at - 20),
      Home: () => pick(0), End: () => pick(Infinity),
      ArrowLeft: () => axis.pan(-0.2), ArrowRight: () => axis.pan(0.2),
      "+": () => axis.zoom(2), "=": () => axis.zoom(2), "-": () => axis.zoom(0.5), 0: () => axis.show(...axis.home),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  }
}

function describeFlag(flag) {
  return `${flag.promise} at ${seconds(flag.at)}` + (flag.length ? ` for ${seconds(flag.length)}` : "");
}

// placeFlag draws a frame as long as the outage, with its promise inside where there is room.
function placeFlag(axis, track, flag) {
  const end = flag.at + (flag.length ?? 0);
  const wide = Math.min(axis.share(end), 1) - Math.max(axis.share(flag.at), 0) > 0.15;
  axis.place(track, el("div", { class: "flag", title: describeFlag(flag) }, wide ? el("span", {}, flag.promise) : ""), flag.at, end);
}
