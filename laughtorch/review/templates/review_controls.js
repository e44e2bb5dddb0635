// What the buttons and keys do.

const SHORTEST = 0.05, NEW_LAUGH = 1; // seconds
const undoable = [], drawn = new Set(); // changes to undo; the keys of the laughs that were added in this tab
let landed = false; // whether this group's first laugh has been chosen, or the reviewer has begun without

const editOf = ({ start, end, lane }, action) => [start, end, action, lane.channel];
const autoplay = () => element("autoplay").checked;

// Make `changes`, each a lane with its edits on the group's clock, as one step to undo.
function commit(changes) {
  const undoing = changes.filter(([, edits]) => edits.length).map(([{ take }, shown]) => {
    const edits = shifted(shown, -take.shift), back = inverse(take.rows, edits);
    take.change(edits);
    return [take, back];
  });
  if (undoing.length) undoable.push({ undoing, group, laugh: current, start: view.start });
  landed = true;
  update();
}

function undo() {
  const step = undoable.pop();
  if (!step) return;
  for (const [take, edits] of step.undoing) take.change(edits);
  enter(step.group);
  view.moveTo(step.start);
  select(step.laugh, false);
}

function enter(next) {
  if (next === group) return;
  pause();
  [group, lane, current, landed] = [next, next.lanes[0] ?? null, null, false];
  playing.resting = 0;
  view.moveTo(0);
  history.replaceState(null, "", `#${next.number + 1}`); // reloading comes back to it
  poll();
}

// Show whatever is ready of the group, and choose its first undecided laugh once there are any.
async function arrive(sounding = false) {
  const mine = group;
  lane ??= group.lanes[0] ?? null;
  update();
  if (!group.audible) return;
  await group.loadWaveforms();
  draw();
  if (mine !== group || landed || !group.detected) return;
  const laughs = listed.filter((laugh) => laugh.lane.group === group);
  select(withVerdict(laughs, "")[0] ?? laughs[0], sounding && withVerdict(laughs, "").length > 0);
}

function openGroup(next) {
  if (!next) return;
  enter(next);
  document.body.classList.remove("choosing");
  arrive(autoplay());
  const item = element("recordings").children[next.number];
  item?.scrollIntoView({ block: "nearest" });
  if (element("recordings").contains(document.activeElement)) item.focus();
}

async function select(laugh, sounding = autoplay()) {
  if (laugh) enter(laugh.lane.group);
  landed = true;
  choose(laugh);
  if (!laugh) return;
  pause();
  Object.assign(playing, { roaming: false, resting: laugh.start });
  view.reveal(laugh.start, laugh.end);
  if (!lane.waveform && group.audible) await group.loadWaveforms();
  if (sounding && current?.key === laugh.key) playCurrent();
  draw();
}

function move(steps) {
  const index = listed.indexOf(current), from = current ?? (lane && { lane, start: playhead(), score: -1 });
  const after = index < 0 && from && listed.find((laugh) => inOrder(laugh, from) >= 0);
  const before = index < 0 && from && listed.findLast((laugh) => inOrder(laugh, from) < 0);
  const next = index >= 0 ? listed[index + steps] : steps > 0 ? after : before;
  if (next) select(next);
}

// Rejecting a laugh that was drawn only deletes it: that says nothing against the laughs under it.
function wasDrawn(laugh) {
  const { take, contents } = laugh.lane, under = contents.segmentsAt([laugh.start, laugh.end]);
  return laugh.verdict === "accepted" && (drawn.has(laugh.key) || proposals(under, [], take.extent[1], settings).length > 1);
}

function decide(label) {
  if (!current) return say("Choose a laugh first.");
  if (label === "rejected" && wasDrawn(current)) return clear();
  const decided = current, place = listed.indexOf(current);
  commit([[current.lane, [editOf(current, label)]]]);
  pause();
  const later = place < 0 ? listed.filter((laugh) => inOrder(laugh, decided) > 0) : listed.slice(place);
  const next = withVerdict(later, "")[0] ?? withVerdict(listed, "")[0];
  if (next) select(next);
}

function clear() {
  if (!current?.verdict) return;
  const gone = current;
  commit([[gone.lane, [editOf(gone, "undecided")]]]);
  if (listed.includes(current) && !wasDrawn(gone)) return;
  choose(null);
  say("The laugh is deleted. Undo brings it back.");
}

// Accept the time from `start` to `end` as a laugh, in place of the `old` one if there is one.
function place(on, start, end, old = null) {
  const [first, last] = on.take.extent;
  if (last - first < SHORTEST) return;
  start = rounded(clamp(start, first, last - SHORTEST));
  end = rounded(clamp(end, start + SHORTEST, last));
  const freed = old ? [editOf(old, "undecided"), editOf(old, "checked")] : [];
  commit([[on, [...freed, [start, end, "laughter", on.channel]]]]);
  const laugh = on.contents.laughs.find((each) => each.start === start && each.end === end);
  if (!old || drawn.has(old.key)) drawn.add(laugh.key);
  choose(laugh);
}

function add() {
  if (lane) place(lane, playhead(), playhead() + NEW_LAUGH);
}

function setEdge(edge) {
  if (!current) return say("Choose a laugh first.");
  const { start, end } = { ...current, [edge]: playhead() };
  const near = shared([current.start, current.end], [view.start, view.end]) > 0;
  if (near && end > start) place(current.lane, start, end, current);
  else say(`The laugh cannot ${edge} there.`);
}

// Undecided laughs stay unsure, since checking a stretch says nothing about them.
function check(start, end, action = "checked") {
  commit(group.lanes.map((each) => {
    const undecided = withVerdict(each.contents.laughs, "").map((laugh) => [laugh.start, laugh.end]);
    const inside = [start, end].map((time) => rounded(clamp(time, ...each.take.extent)));
    const spans = difference([inside], action === "checked" ? undecided : []);
    return [each, spans.map((span) => [...span, action, each.channel])];
  }));
}

const undecidedIn = (start, end) => withVerdict(group.laughs, "").filter((laugh) => shared([laugh.start, laugh.end], [start, end]) > 0);

function checkView() {
  if (!group.detected) return say("Wait for the model's laughs first.");
  const { start, end } = view, left = undecidedIn(start, end).length;
  check(start, end);
  if (left) say(`${counted(left, "undecided laugh")} there will stay unsure.`);
  if (end >= group.duration - TOUCHING) return;
  view.moveTo(end);
  choose(null);
  seek(end);
  if (autoplay()) play(end, view.end);
}

function checkAll() {
  if (!group.detected) return say("Wait for the model's laughs first.");
  const left = undecidedIn(0, group.duration).length;
  check(0, group.duration);
  say(left ? `${counted(left, "undecided laugh")} will stay unsure.` : `${group.name} is done.`);
  if (!left) openGroup(groups[group.number + 1]);
}

function acceptRest() {
  commit(group.lanes.map((each) => [each, withVerdict(each.contents.laughs, "").map((laugh) => editOf(laugh, "laughter"))]));
}

function save() {
  if (served) return say("Each decision is saved as you make it.");
  const [take] = group.takes, anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([csvOf(take.rows, take.lanes.length > 1)], { type: "text/csv" }));
  anchor.download = take.file;
  anchor.click();
  take.exported = take.rows;
  link.atRisk = false;
  update();
  say(`${take.file} is in your downloads.`);
}

function step(share) {
  landed = true;
  seek(playhead() + share * view.span);
  view.reveal(playhead());
  const under = laughAt(lane, playhead());
  if (under) choose(under);
}

function nextLane() {
  const lanes = group.lanes;
  if (lanes.length < 2) return;
  lane = lanes[(lanes.indexOf(lane) + 1) % lanes.length];
  seek(playhead());
  choose(laughAt(lane, playhead()));
}

const ACTIONS = {
  accept: () => decide("laughter"),
  reject: () => decide("rejected"),
  clear,
  play: togglePlay,
  context: () => playCurrent(CONTEXT),
  undo,
  add,
  export: save,
  lane: nextLane,
  "accept-rest": acceptRest,
  "check-view": checkView,
  "check-all": checkAll,
  uncheck: () => check(view.start, view.end, "unsure"),
  next: () => openGroup(groups[group.number + 1]),
  "zoom-in": () => view.zoom(0.5),
  "zoom-out": () => view.zoom(2),
  menu: () => document.body.classList.toggle("choosing"),
  help: () => element("keys").showModal(),
};
// Holding one of these down repeats it; the others would decide on laughs unheard.
const MOVES = {
  arrowdown: () => move(1),
  j: () => move(1),
  arrowup: () => move(-1),
  k: () => move(-1),
  arrowleft: (event) => step(event.shiftKey ? -0.5 : -0.005),
  arrowright: (event) => step(event.shiftKey ? 0.5 : 0.005),
  "]": ACTIONS.next,
  "[": () => openGroup(groups[group.number - 1]),
  "+": ACTIONS["zoom-in"],
  "=": ACTIONS["zoom-in"],
  "-": ACTIONS["zoom-out"],
  u: undo,
};
const KEYS = {
  ...MOVES,
  a: ACTIONS.accept,
  r: ACTIONS.reject,
  delete: clear,
  backspace: clear,
  " ": togglePlay,
  c: ACTIONS.context,
  m: add,
  i: () => setEdge("start"),
  o: () => setEdge("end"),
  l: nextLane,
  n: (event) => (event.shiftKey ? ACTIONS.uncheck() : checkView()),
  d: checkAll,
  s: save,
  "?": ACTIONS.help,
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), { target } = event;
  // A control that has the focus keeps its own keys. AltGr, which types brackets, counts as Ctrl and Alt.
  const own = key === " " ? target.matches("button, select, [type=checkbox]") : key.startsWith("arrow") && target.matches("select, [type=range]");
  const command = (event.ctrlKey && !event.altKey) || event.metaKey;
  let action = command ? { z: undo, s: save }[key] : (!event.altKey || "[]".includes(key)) && KEYS[key];
  if (target.matches("#recordings button")) action = { arrowdown: KEYS["]"], arrowup: KEYS["["] }[key] ?? action;
  if (!action || own || element("keys").open || link.replaced) return;
  event.preventDefault();
  if (!event.repeat || key in MOVES) action(event);
};

document.onclick = ({ target, detail: clicks }) => {
  const button = target.closest("button"), row = target.closest(".row"), action = button?.id || button?.className;
  // After a click the keys are the review's again. Without `clicks`, it was the keyboard that pressed.
  if (clicks && target.closest("button, input")) document.activeElement.blur();
  // A double click is one decision, though the list has moved on under the pointer.
  if (clicks > 1 && (row || ["check-view", "check-all", "next", "add", "export"].includes(action))) return;
  if (row && action !== "replay" && button) select(row.laugh, false);
  else if (row) return select(row.laugh, true);
  if (button?.parentElement === element("recordings")) openGroup(groups[[...button.parentElement.children].indexOf(button)]);
  else ACTIONS[action]?.();
};

const sliderKey = () => `laughtorch-threshold ${groups[0].takes[0].id} ${settings.usual}`;
element("threshold").oninput = ({ target }) => {
  settings.threshold = Number(target.value);
  if (!served) withStorage((storage) => storage.setItem(sliderKey(), target.value));
  choose(current);
};
element("threshold").onpointerup = ({ target }) => target.blur();
element("order").onchange = ({ target }) => {
  if (target.clicked) target.blur();
  update();
  select(withVerdict(listed, "")[0] ?? listed[0]);
};
element("order").onpointerdown = element("order").onblur = ({ target, type }) => (target.clicked = type !== "blur");
list.onscroll = fillList;
new ResizeObserver(() => group.takes.length && (fillList(), draw())).observe(list);

// Without an icon the browser would ask the server for one, and be refused.
document.head.append(Object.assign(document.createElement("link"), { rel: "icon", href: "data:," }));
if (served) {
  group = groups[location.hash.slice(1) - 1] ?? group;
  poll();
} else {
  receive(data.state);
  withStorage((storage) => (settings.threshold = Number(storage[sliderKey()] ?? settings.usual)));
  arrive();
}
