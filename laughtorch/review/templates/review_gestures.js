// The mouse and fingers on the two canvases. Nothing is saved until a drag ends.

const GRIP = { mouse: 8, touch: 16 }; // pixels: how near counts as on an edge, and how far as a drag
const pointers = new Map(); // where each one that is down is now
let gesture = null, draft = null; // `draft` is the laugh that a drag would make

const gripOf = (event) => GRIP[event.pointerType] ?? GRIP.mouse;
const shareOf = (canvas, x) => (x - canvas.getBoundingClientRect().left) / canvas.clientWidth;
const timeAt = (x) => clamp(view.start + shareOf(detail, x) * view.span, 0, group.duration);

function laneAt(event) {
  const lanes = group.lanes, share = (event.clientY - detail.getBoundingClientRect().top) / (detail.clientHeight - AXIS_HEIGHT);
  return lanes[clamp(Math.floor(share * lanes.length), 0, lanes.length - 1)];
}

// Find the laugh with an edge under the pointer, and which edge it is. The chosen laugh comes first, and
// is the only one for a finger, which swipes from anywhere.
function edgeAt(event) {
  const time = timeAt(event.clientX), reach = (gripOf(event) / detail.clientWidth) * view.span, on = laneAt(event);
  for (const laugh of [current, ...(on && event.pointerType !== "touch" ? on.contents.laughs : [])]) {
    if (!laugh || laugh.lane !== on) continue;
    const edge = time < (laugh.start + laugh.end) / 2 ? "start" : "end";
    if (Math.abs(laugh[edge] - time) <= reach) return { laugh, edge };
  }
  return null;
}

// Work out the laugh that the drag would make if it ended at `time`. Within a laugh, a drag is a click.
function drafted({ lane: on, time: from, laugh, edge }, time) {
  if (laugh) return fitted({ ...laugh, [edge]: time }, laugh);
  return laughAt(on, from) ? null : fitted({ lane: on, start: Math.min(from, time), end: Math.max(from, time) }, null, from);
}

// The middle of the fingers, and the distance between them.
function hold() {
  const [first, second = first] = pointers.values();
  return { x: (first.x + second.x) / 2, spread: Math.hypot(first.x - second.x, first.y - second.y) };
}

detail.onpointerdown = (event) => {
  if (event.button || !laneAt(event)) return;
  detail.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  const time = timeAt(event.clientX), edge = pointers.size === 1 && edgeAt(event);
  const panning = pointers.size > 1 || (event.pointerType === "touch" && !edge);
  gesture = { ...hold(), lane: laneAt(event), time, ...edge, panning, moved: pointers.size > 1 };
  draft = null;
  landed = true;
};

detail.onpointermove = (event) => {
  detail.style.cursor = gesture?.laugh || edgeAt(event) ? "ew-resize" : "crosshair";
  if (!pointers.has(event.pointerId)) return;
  pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  const now = hold(), meant = Math.abs(now.x - gesture.x) >= gripOf(event);
  if (!gesture.panning) draft = meant ? drafted(gesture, timeAt(now.x)) : null;
  else if ((gesture.moved ||= meant)) {
    view.moveTo(view.start - ((now.x - gesture.x) / detail.clientWidth) * view.span);
    if (now.spread && gesture.spread) view.zoom(gesture.spread / now.spread, timeAt(now.x));
    Object.assign(gesture, now);
  }
  draw();
};

detail.onpointerup = detail.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId)) return;
  if (pointers.size) return Object.assign(gesture, hold());
  const ended = gesture, made = draft && drafted(ended, timeAt(event.clientX));
  gesture = draft = null;
  draw();
  if (event.type === "pointercancel") return;
  if (made) {
    if (place(made, ended.laugh)) playCurrent();
  } else if (!ended.moved) {
    lane = ended.lane;
    choose(laughAt(lane, ended.time));
    if (current) playCurrent();
    else seek(ended.time);
  }
};

detail.addEventListener("wheel", (event) => {
  event.preventDefault();
  const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (sideways) view.moveTo(view.start + ((event.deltaX || event.deltaY) / detail.clientWidth) * view.span);
  else view.zoom(Math.exp(event.deltaY / 400), timeAt(event.clientX));
}, { passive: false });

// A press on a laugh chooses it. Anywhere else no laugh is chosen until one is heard.
overview.onpointerdown = overview.onpointermove = (event) => {
  const pressed = event.type === "pointerdown";
  if (event.buttons !== 1 || !lane) return;
  if (pressed) {
    overview.setPointerCapture(event.pointerId);
    overview.pressedAt = event.clientX;
  } else if (!overview.hasPointerCapture(event.pointerId) || Math.abs(event.clientX - overview.pressedAt) < gripOf(event)) return;
  else overview.pressedAt = Infinity;
  const time = clamp(shareOf(overview, event.clientX), 0, 1) * group.duration;
  const reach = (gripOf(event) / overview.clientWidth) * group.duration;
  const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
  const [nearest] = group.laughs.filter((laugh) => distance(laugh) <= reach).sort((a, b) => distance(a) - distance(b));
  if (pressed && nearest) return select(nearest, true);
  select(null);
  view.moveTo(time - view.span / 2);
  seek(time);
};
