// The two canvases: the whole recording, and the part of it that is in view, with a band for each lane.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const VERDICT_COLOURS = { "": colour("orange"), accepted: colour("green"), rejected: colour("red") };
const AXIS_HEIGHT = 20, TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const detail = element("detail"), overview = element("overview");

function bytesOf(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function clock(time, decimals = 1) {
  const near = Number(time.toFixed(decimals)), minutes = Math.floor(near / 60);
  const seconds = (near - 60 * minutes).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${seconds}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}

// Peaks from 0 to 255, `hop` apart, with coarser copies so that any zoom draws equally fast.
class Waveform {
  constructor({ peaks, hop, gain }) {
    Object.assign(this, { hop, gain, levels: [bytesOf(peaks)] });
    for (let fine; (fine = this.levels.at(-1)).length > 1024; ) {
      const coarse = new Uint8Array(Math.ceil(fine.length / 4));
      for (let i = 0; i < fine.length; i++) if (fine[i] > coarse[i >> 2]) coarse[i >> 2] = fine[i];
      this.levels.push(coarse);
    }
  }

  // The highest peak, from 0 to 1, in `span` seconds from `time`.
  highest(time, span) {
    const level = clamp(Math.floor(Math.log2(span / this.hop) / 2), 0, this.levels.length - 1);
    const values = this.levels[level], hop = this.hop * 4 ** level, first = Math.floor(time / hop);
    let most = values[first] ?? 0;
    for (let i = Math.max(first + 1, 0); i < (time + span) / hop && i < values.length; i++) most = Math.max(most, values[i]);
    return most / 255;
  }
}

const view = {
  start: 0,
  wanted: innerWidth < 700 ? 10 : 30, // seconds, if the recording has as many

  get span() {
    return Math.min(this.wanted, group.duration);
  },

  get end() {
    return this.start + this.span;
  },

  moveTo(start) {
    this.start = clamp(start, 0, group.duration - this.span);
    draw();
  },

  zoom(factor, around = this.start + this.span / 2) {
    const share = (around - this.start) / this.span;
    this.wanted = clamp(this.span * factor, 1, Math.max(group.duration, 1));
    this.moveTo(around - share * this.span);
  },

  reveal(start, end = start) {
    this.wanted = Math.max(this.wanted, 1.5 * (end - start));
    const margin = this.span / 8, inside = start >= this.start + margin && end <= this.end - margin;
    this.moveTo(inside ? this.start : (start + end - this.span) / 2);
  },
};

function cleared(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, pen = canvas.getContext("2d");
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  const box = (fill, alpha, ...place) => {
    Object.assign(pen, { fillStyle: fill, globalAlpha: alpha });
    pen.fillRect(...place);
    pen.globalAlpha = 1;
  };
  const write = (text, x, y, fill) => {
    pen.fillStyle = fill;
    pen.fillText(text, x, y);
  };
  const wave = (lanes, middle, reach, start, span, fill) => {
    const starts = lanes.map((lane) => start - lane.take.shift);
    pen.fillStyle = fill;
    pen.beginPath();
    for (let x = 0; x < width; x++) {
      const peaks = lanes.map((lane, n) => lane.waveform?.highest(starts[n] + (x * span) / width, span / width) ?? 0);
      const half = Math.max(reach * Math.max(...peaks), 0.5);
      pen.rect(x, middle - half, 1, 2 * half);
    }
    pen.fill();
  };
  return { pen, box, write, wave, width, height };
}

const checkedIn = (lane) => difference([lane.take.extent], lane.contents.unsure);

function drawOverview(now) {
  const { pen, box, wave, width, height } = cleared(overview), { lanes, duration } = group;
  const xOf = (time) => (time / duration) * width, band = (height - 10) / lanes.length;
  wave(lanes, height / 2 - 2, height / 2 - 6, 0, duration, "#c5ccd6");
  const unsure = lanes.flatMap((lane) => lane.contents.unsure);
  for (const [start, end] of lanes.length ? difference([[0, duration]], unsure) : []) box(colour("green"), 1, xOf(start), height - 4, xOf(end - start), 4);
  lanes.forEach((lane, n) => {
    for (const { start, end, verdict } of lane.contents.laughs) {
      box(VERDICT_COLOURS[verdict], 0.85, xOf(start), 3 + n * band, Math.max(xOf(end - start), 2), Math.max(band, 2));
    }
  });
  Object.assign(pen, { strokeStyle: colour("blue"), lineWidth: 2 });
  pen.strokeRect(xOf(view.start), 1, Math.max(xOf(view.span), 3), height - 2);
  box(colour("ink"), 1, xOf(now), 0, 1, height);
}

function drawDetail(now) {
  const { pen, box, write, wave, width, height } = cleared(detail), lanes = group.lanes;
  const xOf = (time) => ((time - view.start) / view.span) * width;
  const across = (start, end) => [xOf(start), xOf(end) - xOf(start)];
  const bottom = height - AXIS_HEIGHT, band = bottom / lanes.length, inView = [view.start, view.end];
  const stretch = (fill, alpha, [start, end], top, tall) => {
    const [left, wide] = across(Math.max(start, view.start), Math.min(end, view.end));
    if (wide > 0) box(fill, alpha, left, top, wide, tall);
  };

  lanes.forEach((lane, n) => checkedIn(lane).forEach((span) => stretch("#e5f4ea", 1, span, n * band, band)));
  const tick = TICKS.find((step) => (step / view.span) * width >= 70) ?? TICKS.at(-1);
  for (let n = Math.ceil(view.start / tick); n * tick < view.end; n++) {
    box(colour("rule"), 1, Math.round(xOf(n * tick)), 0, 1, height);
    write(clock(n * tick, tick < 1 ? 1 : 0), xOf(n * tick) + 4, height - 6, colour("faint"));
  }

  lanes.forEach((each, n) => {
    const top = n * band, floor = top + band, divide = top + 0.7 * band, tall = 0.3 * band - 2;
    const { laughs, segmentsAt } = each.contents;
    // A laugh that is being dragged is shown where it would go.
    for (const laugh of draft?.lane === each ? [...laughs.filter(({ key }) => key !== draft.key), draft] : laughs) {
      if (shared([laugh.start, laugh.end], inView) < 0) continue;
      const fill = VERDICT_COLOURS[laugh.verdict], active = laugh === (draft ?? current), edge = active ? 2 : 1;
      stretch(fill, active ? 0.3 : 0.14, [laugh.start, laugh.end], top, band);
      for (const x of [xOf(laugh.start), xOf(laugh.end) - edge]) {
        box(fill, 1, x, top, edge, band);
        if (active) box(fill, 1, x - 2, top + 0.3 * band, 6, Math.max(0.1 * band, 8));
      }
    }
    wave([each], (top + divide) / 2, 0.35 * band - 2, view.start, view.span, each === lane ? "#465264" : "#98a2b3");
    // These are the scores that the threshold applies to, so in unsure time a bar above the line is in the list.
    for (const segment of segmentsAt(inView)) {
      const score = segment[2];
      stretch(colour("blue"), score >= settings.threshold ? 0.75 : 0.3, segment, floor - score * tall, score * tall);
    }
    for (let x = 0; x < width && settings.threshold !== null; x += 8) box(colour("ink"), 0.35, x, Math.round(floor - settings.threshold * tall), 4, 1);
    box("#c5ccd6", 1, 0, Math.round(floor), width, 1);
    if (lanes.length === 1) return write("Score", 6, divide + 12, colour("blue"));
    box(each === lane ? colour("blue") : "white", 0.9, 0, top + 1, pen.measureText(each.name).width + 12, 17);
    write(each.name, 6, top + 14, each === lane ? "white" : colour("faint"));
  });
  box(colour("ink"), 1, xOf(now), 0, 1.5, bottom);
}

let framePending = false;

function draw() {
  if (framePending) return;
  framePending = true;
  requestAnimationFrame(() => {
    framePending = false;
    follow();
    drawOverview(playhead());
    drawDetail(playhead());
    element("clock").textContent = `${clock(playhead())} / ${clock(group.duration)}`;
    element("play").textContent = player.paused ? "Play" : "Pause";
    if (!player.paused) draw();
  });
}
