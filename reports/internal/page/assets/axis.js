// Axis is the span of time in view, in microseconds. Every track is drawn against it.
class Axis {
  constructor(start, end) {
    this.home = [start, end];
    [this.start, this.end] = this.home;
    this.listeners = [];
  }

  show(start, end) {
    const span = Math.min(Math.max(end - start, 1000), this.home[1]);
    this.start = Math.min(Math.max(start, 0), this.home[1] - span);
    this.end = this.start + span;
    this.listeners.forEach((listener) => listener());
  }

  zoom(factor) {
    const middle = this.time(0.5), half = (this.end - this.start) / factor / 2;
    this.show(middle - half, middle + half);
  }

  pan(share) {
    this.show(this.time(share), this.time(1 + share));
  }

  // share and time convert between a moment and its place in the view, from 0 to 1.
  share(time) {
    return (time - this.start) / (this.end - this.start);
  }

  time(share) {
    return this.start + share * (this.end - this.start);
  }

  // place puts a node on a track at a moment, or over a span, if that is in view.
  place(track, node, start, end) {
    if ((end ?? start) < this.start || start > this.end) return;
    const left = Math.max(this.share(start), 0);
    node.style.left = `${100 * left}%`;
    if (end !== undefined) node.style.width = `${100 * (Math.min(this.share(end), 1) - left)}%`;
    track.append(node);
  }

  // ticks returns round moments in view, with their labels.
  ticks() {
    const rough = (this.end - this.start) / 8, power = 10 ** Math.floor(Math.log10(rough));
    const stride = power * [1, 2, 5, 10].find((n) => n * power >= rough);
    const digits = Math.max(0, 6 - Math.floor(Math.log10(stride)));
    const ticks = [];
    for (let at = Math.ceil(this.start / stride) * stride; this.share(at) < 0.95; at += stride) {
      ticks.push({ at, text: seconds(at, digits) });
    }
    return ticks;
  }
}

function seconds(microseconds, digits = 3) {
  return `${(microseconds / 1e6).toFixed(digits)}s`;
}
