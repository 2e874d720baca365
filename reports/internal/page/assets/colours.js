// Red is kept for harm. Dark text is legible on all of these, in either theme.
const PALETTE = ["#6fb1f2", "#f0c04f", "#62c79c", "#b79af0", "#f2a36b", "#6fd3df", "#e79ac6", "#b3c95e", "#9fb0c8", "#cdb08c"];
const FAMILIES = [
  ["#62a8f0", "#b3dcfa", "#5fcfdd", "#8fa3e8"],
  ["#f2b63f", "#f8e29a", "#f0975a", "#cdb08c"],
  ["#55bf8c", "#b5e6c2", "#a9c653", "#7fb5a5"],
  ["#b192ee", "#e2cdf7", "#e591c8", "#b9a5c4"],
];
const CANARY = "#aab3bf";

// backendColours maps each backend that the scenario's own flows reached to a colour. A few small
// groups of pods, such as tcp-1 and udp-1, get a family each, so that traffic to the wrong group stands out.
function backendColours(names, lanes) {
  const reached = new Set(lanes.filter((lane) => !lane.canary).flatMap((lane) => lane.runs.flatMap((run) => run.backends)));
  const backends = [...reached].sort((a, b) => a - b);
  const groups = [...Map.groupBy(backends, (b) => names[b].replace(/\d+$/, "")).values()];
  if (groups.length > 1 && groups.every((group, g) => group.length <= FAMILIES[g]?.length)) {
    return new Map(groups.flatMap((group, g) => group.map((b, i) => [b, FAMILIES[g][i]])));
  }
  return new Map(backends.map((b, i) => [b, PALETTE[i] ?? `hsl(${35 + ((i * 177) % 286)} 58% ${62 + (i % 3) * 7}%)`]));
}

// stripes paints a bar with the colours of its backends.
function stripes(backends, colours) {
  const height = 100 / backends.length;
  return `linear-gradient(${backends.map((b, i) => `${colours.get(b) ?? CANARY} ${i * height}% ${(i + 1) * height}%`).join()})`;
}
