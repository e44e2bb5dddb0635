// The mouse and fingers on the two canvases. Nothing is saved until a drag ends.

const GRIP = { mouse: 6, touch: 16 }; // pixels: how near counts as on an edge, and how far as a drag
const pointers = new Map(); // where each one that is down is now
let gesture = null, draft = null; // `draft` is the laugh that a drag would make

const gripOf = (event) => GRIP[event.pointerType] ?? GRIP.mouse;
const shareOf = (canvas, x) => (x - canvas.getBoundingClientRect().left) / canvas.clientWidth;
const timeAt = (x) => clamp(view.start + shareOf(detail, x) * view.span, 0, group.duration);

function laneAt(event) {
  const lanes = group.lanes, share = (event.clientY - detail.getBoundingClientRect().top) / (detail.clientHeight - AXIS_HEIGHT);
  return lanes[clamp(Math.floor(share * lanes.length), 0, lanes.length - 1)];
}

// The laugh with an edge under the pointer, and its other edge. The current laugh comes first.
function edgeAt(event) {
  const time = timeAt(event.clientX), reach = (gripOf(event) / detail.clientWidth) * view.span, under = laneAt(event);
  for (const laugh of [current, ...(under?.contents.laughs ?? [])]) {
    if (!laugh || laugh.lane !== under) continue;
    const [edge, fixed] = time < (laugh.start + laugh.end) / 2 ? [laugh.start, laugh.end] : [laugh.end, laugh.start];
    if (Math.abs(edge - time) <= reach) return { laugh, fixed };
  }
  return null;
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
  gesture = { ...hold(), lane: laneAt(event), time, fixed: time, ...edge, panning, moved: pointers.size > 1 };
  draft = null;
  landed = true;
};

detail.onpointermove = (event) => {
  detail.style.cursor = gesture?.laugh || edgeAt(event) ? "ew-resize" : "crosshair";
  if (!pointers.has(event.pointerId)) return;
  pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  const now = hold();
  gesture.moved ||= Math.abs(now.x - gesture.x) >= gripOf(event) / 2;
  if (!gesture.moved) return;
  if (gesture.panning) {
    view.moveTo(view.start - ((now.x - gesture.x) / detail.clientWidth) * view.span);
    if (now.spread && gesture.spread) view.zoom(gesture.spread / now.spread, timeAt(now.x));
    return Object.assign(gesture, now);
  }
  const [start, end] = [gesture.fixed, timeAt(now.x)].sort((a, b) => a - b);
  draft = { lane: gesture.lane, start, end, verdict: "accepted", key: gesture.laugh?.key };
  draw();
};

detail.onpointerup = detail.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId)) return;
  if (pointers.size) return Object.assign(gesture, hold());
  const [ended, made] = [gesture, draft];
  gesture = draft = null;
  draw();
  if (event.type === "pointercancel") return;
  if (made) {
    place(made.lane, made.start, made.end, ended.laugh);
    playCurrent();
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
