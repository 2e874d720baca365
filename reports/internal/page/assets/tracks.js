// trackGroups lists the rows above the flows, in groups that scroll apart. A row is
// {label, draw(track, axis), height}. draw fills an empty track whenever the
// view changes; height, in pixels, is optional.
function trackGroups(chart) {
  return [
    { name: "Steps", rows: [timeRow(), stepRow(chart), ...flagRows(chart)] },
    { name: "Builds and faults", rows: chart.hosts.map((host) => hostRow(chart, host)) },
    ...subsetGroups(chart),
  ].filter((group) => group.rows.length > 0);
}

function timeRow() {
  return {
    label: "time",
    draw(track, axis) {
      for (const tick of axis.ticks()) axis.place(track, el("div", { class: "tick" }, tick.text), tick.at);
    },
  };
}

function stepRow(chart) {
  return {
    label: "steps",
    draw(track, axis) {
      chart.steps.forEach((step, i) => {
        const text = `${i} ${step.text}`;
        axis.place(track, el("div", { class: "step", title: text, click: () => showStep(chart, axis, i) }, text), step.start, stepEnd(chart, i));
      });
    },
  };
}

function flagRows(chart) {
  const flags = chart.flags.filter((flag) => flag.lane < 0);
  return flags.length === 0 ? [] : [{
    label: "violations outside the flows",
    draw: (track, axis) => flags.forEach((flag) => placeFlag(axis, track, flag)),
  }];
}

function hostRow(chart, host) {
  return {
    label: host.name,
    draw(track, axis) {
      for (const span of host.spans) {
        const kind = span.fault ? "fault" : span.text === chart.hosts[0].spans[0].text ? "build" : "build other";
        const title = `${span.text}, ${seconds(span.start)} to ${seconds(span.end)}`;
        axis.place(track, el("div", { class: `bar ${kind}`, title }, span.text), span.start, span.end);
      }
    },
  };
}

function stepEnd(chart, i) {
  return chart.steps[i + 1]?.start ?? chart.end;
}
