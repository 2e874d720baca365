// TRACKS makes the rows above the flows. An entry takes a chart and returns rows,
// each {label, draw(track, axis), height}. draw fills an empty track whenever
// the view changes; height, in pixels, is optional.
const TRACKS = [];

TRACKS.push(() => [{
  label: "time",
  draw(track, axis) {
    for (const tick of axis.ticks()) axis.place(track, el("div", { class: "tick" }, tick.text), tick.at);
  },
}]);

TRACKS.push((chart) => [{
  label: "steps",
  draw(track, axis) {
    chart.steps.forEach((step, i) => {
      const text = `${i} ${step.text}`;
      axis.place(track, el("div", { class: "step", title: text }, text), step.start, stepEnd(chart, i));
    });
  },
}]);

TRACKS.push((chart) => chart.hosts.map((host) => ({
  label: host.name,
  draw(track, axis) {
    for (const span of host.spans) {
      const kind = span.fault ? "fault" : span.text === chart.hosts[0].spans[0].text ? "build" : "build other";
      const title = `${span.text}, ${seconds(span.start)} to ${seconds(span.end)}`;
      axis.place(track, el("div", { class: `bar ${kind}`, title }, span.text), span.start, span.end);
    }
  },
})));

TRACKS.push((chart) => {
  const flags = chart.flags.filter((flag) => flag.lane < 0);
  return flags.length === 0 ? [] : [{
    label: "violations outside the flows",
    draw: (track, axis) => flags.forEach((flag) => placeFlag(axis, track, flag)),
  }];
});

function stepEnd(chart, i) {
  return chart.steps[i + 1]?.start ?? chart.end;
}
