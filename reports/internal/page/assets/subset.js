// subsetGroups plots which nodes were behind the load balancer, and the traffic that each took.
function subsetGroups({ subset, end }) {
  if (!subset) return [];
  const peak = Math.max(...subset.busiest, 1);
  const omitted = subset.omitted ? [{ label: `and ${count(subset.omitted, "less busy node")}`, draw() {} }] : [];
  return [
    {
      name: "Membership and load",
      rows: [...(subset.zones.length ? [membersRow(subset, end)] : []), ...(subset.busiest.length ? [loadRow(subset, peak)] : [])],
    },
    { name: "Load by node", rows: [...subset.nodes.map((node) => nodeRow(subset, node, peak)), ...omitted] },
  ];
}

const PLOT_HEIGHT = 60;

// Zones are told apart by shades of one hue, because the other hues mean backends.
function zoneShade(zone) {
  return `color-mix(in srgb, var(--link) ${[62, 26, 44, 80, 14][zone % 5]}%, var(--page))`;
}

// column draws a value over a span of time, between two shares of the track's height.
function column(track, axis, kind, title, [start, end], [bottom, top]) {
  const node = el("div", { class: `column ${kind}`, title: `${title}, ${seconds(start)} to ${seconds(end)}` });
  node.style.bottom = `${100 * bottom}%`;
  node.style.height = `${100 * (top - bottom)}%`;
  axis.place(track, node, start, end);
  return node;
}

function sliceSpan(subset, i) {
  return [subset.start + i * subset.slice, subset.start + (i + 1) * subset.slice];
}

function membersRow(subset, end) {
  const totals = subset.sizes.map((size) => size.byZone.reduce((a, b) => a + b, 0));
  const most = totals.reduce((a, b) => Math.max(a, b), 1), scale = most * 1.1;
  const left = subset.nodes.reduce((n, node) => n + node.member.filter((span) => span[1] < end).length, 0);
  return {
    label: `members, by zone\nat most ${most}, at the end ${totals.at(-1)}` + (subset.omitted ? "" : `\n${count(left, "departure")}`),
    height: PLOT_HEIGHT,
    draw(track, axis) {
      subset.sizes.forEach((size, i) => {
        let below = 0;
        size.byZone.forEach((members, zone) => {
          const title = `${members} of ${count(totals[i], "member")} in ${subset.zones[zone]}`;
          const span = [size.at, subset.sizes[i + 1]?.at ?? end];
          column(track, axis, "zone", title, span, [below / scale, (below += members) / scale]).style.background = zoneShade(zone);
        });
      });
    },
  };
}

function loadRow(subset, peak) {
  const rate = (probes) => Math.round((probes * 1e6) / subset.slice).toLocaleString("en");
  const worst = Math.max(...subset.busiest.map((busiest, i) => (busiest ? busiest / subset.mean[i] : 1)));
  return {
    label: `load: busiest node and mean\nat most ${rate(peak)} probes/s\nat worst ${worst.toFixed(1)} times the mean`,
    height: PLOT_HEIGHT,
    draw(track, axis) {
      subset.busiest.forEach((busiest, i) => {
        const title = `busiest ${rate(busiest)} probes/s, mean ${rate(subset.mean[i])}`;
        column(track, axis, "busiest", title, sliceSpan(subset, i), [0, busiest / peak / 1.1]);
        column(track, axis, "load", title, sliceSpan(subset, i), [0, subset.mean[i] / peak / 1.1]);
      });
    },
  };
}

function nodeRow(subset, node, peak) {
  return {
    label: `${node.name}${node.zone < 0 ? "" : ` in ${subset.zones[node.zone]}`}: ${count(node.total, "probe")}`,
    draw(track, axis) {
      for (const span of node.member) column(track, axis, "member", "a member", span, [0.05, 0.95]).style.background = zoneShade(node.zone);
      node.load.forEach((probes, i) => {
        if (probes) column(track, axis, "load", count(probes, "probe"), sliceSpan(subset, i), [0.05, 0.05 + (0.8 * probes) / peak]);
      });
    },
  };
}

// subsetLegend returns pairs of a background and what it means.
function subsetLegend({ subset }) {
  if (!subset) return [];
  return [
    ...subset.zones.map((zone, i) => [zoneShade(i), `member in ${zone}`]),
    ...(subset.busiest.length ? [["var(--load)", "load"], ["var(--busiest)", "busiest node"]] : []),
  ];
}
