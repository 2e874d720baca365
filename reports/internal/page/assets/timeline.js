// drawTimeline replaces a chart's data with its drawing. The element must be on screen.
function drawTimeline(root, id) {
  const chart = JSON.parse(root.querySelector("script").textContent);
  // The view begins shortly before the traffic, because a target may be slow to start.
  const starts = [...chart.lanes.filter((lane) => !lane.canary).map((lane) => lane.runs[0]?.[0]), ...chart.flags.map((flag) => flag.at)];
  const first = starts.reduce((at, start) => Math.min(at, start ?? at), chart.end);
  const axis = new Axis(first < chart.end ? Math.max(first - (chart.end - first) * 0.03, 0) : 0, chart.end);
  const lanes = new Lanes(chart, axis, id);
  const plot = el("div", { class: "plot" }, ...trackGroups(chart).map((group) => trackRows(group, axis)), lanes.node);
  root.replaceChildren(tools(axis, lanes), plot, legend(chart, lanes), lanes.inspector, stepList(chart, axis, plot));
  dragToZoom(plot, axis);
  axis.show(...axis.home);
  const flagged = lanes.all[chart.flags[0]?.lane];
  if (flagged) lanes.reveal(flagged);
  new ResizeObserver(() => lanes.draw()).observe(lanes.node);
}

function trackRows(group, axis) {
  const rows = el("div", { class: "tracks", role: "group", "aria-label": group.name });
  for (const { label, draw, height } of group.rows) {
    const track = el("div", { class: "track" });
    const row = el("div", { class: height ? "row tall" : "row" }, el("div", { class: "label", title: label }, label), track);
    if (height) row.style.height = `${height}px`;
    rows.append(row);
    axis.listeners.push(() => {
      track.replaceChildren();
      draw(track, axis);
    });
  }
  return rows;
}

function tools(axis, lanes) {
  const shown = el("span", { class: "muted", role: "status" });
  const tell = () => {
    const some = lanes.shown.length < lanes.all.length ? `${lanes.shown.length.toLocaleString("en")} of ` : "";
    shown.textContent = `${some}${count(lanes.all.length, "flow")}. Drag to zoom, click for details.`;
  };
  const input = () => {
    lanes.filter(search.value.trim().toLowerCase(), disturbed.checked);
    tell();
  };
  const search = el("input", { type: "search", placeholder: "Flow", "aria-label": "Filter the flows", input });
  const disturbed = el("input", { type: "checkbox", input });
  const button = (text, label, click) => el("button", { type: "button", "aria-label": label, click }, text);
  tell();
  return el("div", { class: "tools" }, search, el("label", {}, disturbed, "Only disturbed flows"), shown,
    el("span", { class: "zoom" },
      button("+", "Zoom in", () => axis.zoom(2)),
      button("−", "Zoom out", () => axis.zoom(0.5)),
      button("Fit", "Fit all the traffic", () => axis.show(...axis.home))));
}

function legend(chart, lanes) {
  const most = 24;
  const backends = [...lanes.colours].map(([backend, colour]) => [colour, chart.backends[backend]]);
  const items = [...subsetLegend(chart), ...backends.slice(0, most)].map(([background, text]) => {
    const swatch = el("i");
    swatch.style.background = background;
    return el("li", {}, swatch, ` ${text}`);
  });
  if (backends.length > most) items.push(el("li", {}, `and ${count(backends.length - most, "more backend")}`));
  const faults = new Set(chart.hosts.flatMap((host) => host.spans).filter((span) => span.fault).map((span) => span.text.split(":")[0]));
  if (faults.size > 0) items.push(el("li", {}, el("i", { class: "fault" }), ` ${[...faults].join(" or ")}`));
  const used = new Set(lanes.all.flatMap((lane) => lane.runs.flatMap((run) => marksOf(lane, run))));
  for (const mark of [...STATES, MOVED].filter((m) => used.has(m))) {
    items.push(el("li", {}, el("span", { class: `mark ${mark.name}`, "aria-hidden": true }, mark.sign), ` ${mark.text}`));
  }
  if (lanes.all.some((lane) => lane.runs.some((run) => kindOf(lane, run) === "expected"))) items.push(el("li", {}, el("i", { class: "expected" }), " unanswered, as the rules allow"));
  if (chart.flags.length > 0) items.push(el("li", {}, el("i", { class: "flag" }), " an outage, at its true length"));
  return el("ul", { class: "legend", "aria-label": "Legend" }, ...items);
}

function showStep(chart, axis, i) {
  const margin = (stepEnd(chart, i) - chart.steps[i].start) / 10;
  axis.show(chart.steps[i].start - margin, stepEnd(chart, i) + margin);
}

function stepList(chart, axis, plot) {
  return el("ol", { class: "steps", start: 0, "aria-label": "Steps. Choose one to zoom to it." }, ...chart.steps.map((step, i) => {
    const click = () => {
      showStep(chart, axis, i);
      plot.scrollIntoView({ block: "nearest" });
    };
    return el("li", {}, el("button", { type: "button", click }, step.text), " ", el("span", { class: "muted" }, step.source ?? ""));
  }));
}

function dragToZoom(plot, axis) {
  plot.addEventListener("mousedown", (down) => {
    const box = down.target.closest(".track")?.getBoundingClientRect();
    if (!box || down.button !== 0) return;
    const brush = el("div", { class: "brush" });
    const span = (event) => [down.clientX, event.clientX].map((x) => Math.min(Math.max(x, box.left), box.right)).sort((a, b) => a - b);
    const drag = new AbortController(), options = { signal: drag.signal };
    addEventListener("mousemove", (event) => {
      const [left, right] = span(event);
      brush.style.left = `${left - plot.getBoundingClientRect().left}px`;
      brush.style.width = `${right - left}px`;
      plot.append(brush);
    }, options);
    addEventListener("mouseup", (event) => {
      drag.abort();
      brush.remove();
      const [left, right] = span(event);
      if (right - left > 5) axis.show(axis.time((left - box.left) / box.width), axis.time((right - box.left) / box.width));
    }, options);
  });
}
