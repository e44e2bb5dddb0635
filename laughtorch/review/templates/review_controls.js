// What the buttons and keys do.

const SHORTEST = 0.05, NEW_LAUGH = 1; // seconds
const GLANCE = 1000; // milliseconds: what N or D has just brought into view cannot be checked sooner
const undoable = [];
let landed = false; // whether this group's first laugh has been chosen, or the reviewer has begun without
let movedOnAt = -Infinity;

const editOf = ({ start, end, lane, speaker }, action) => [start, end, action, lane.channel, ...(speaker ? [speaker] : [])];
const autoplay = () => element("autoplay").checked;

// Say so if the decisions on `takes` could not be saved.
function blocked(takes) {
  const why = link.trouble || takes.find((take) => take.obstacle)?.obstacle;
  if (why) say(why);
  return Boolean(why);
}

// Make `changes`, each a lane with its edits on the group's clock, as one step to undo. Return whether it could.
function commit(changes) {
  const takes = [...new Set(changes.filter(([, edits]) => edits.length).map(([{ take }]) => take))];
  if (blocked(takes)) return false;
  const undoing = takes.map((take) => {
    const edits = shifted(changes.flatMap(([on, own]) => (on.take === take ? own : [])), -take.shift);
    const back = inverse(take.rows, edits);
    take.change(edits);
    return { take, back, seen: under(take.rows, back) };
  });
  if (undoing.length) undoable.push({ undoing, group, laugh: current, start: view.start });
  landed = true;
  update();
  return true;
}

function undo() {
  const step = undoable.at(-1);
  if (!step || blocked(step.undoing.map(({ take }) => take))) return;
  undoable.pop();
  if (step.undoing.every(({ take, back, seen }) => under(take.rows, back) === seen)) {
    for (const { take, back } of step.undoing) take.change(back);
  } else say("That has changed since, and was not undone.");
  enter(step.group);
  view.moveTo(step.start);
  select(step.laugh, false);
}

function enter(next) {
  if (next === group) return;
  pause();
  [group, lane, chosen, current, landed] = [next, next.lanes[0] ?? null, null, null, false];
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

// Tell whether a decided laugh began as the model's. The file does not say, and the slider must not.
function wasProposed({ start, end, lane }) {
  const segments = lane.contents.segmentsAt([start, end]), near = (a, b) => Math.abs(a - b) < 0.0015;
  const laughing = intersection([[start, end]], segments.filter((segment) => segment[2] >= settings.usual));
  return 2 * lengthOf(laughing) > end - start || segments.some(([a, b]) => near(a - settings.pad, start) || near(b + settings.pad, end));
}

// List other people's laughs that overlap one on its lane.
function othersIn({ start, end, lane, speaker }) {
  return withVerdict(lane.contents.laughs, "accepted").filter((laugh) => laugh.speaker !== speaker && shared([start, end], [laugh.start, laugh.end]) > TOUCHING);
}

// Everyone who has been named, in the order in which this tab first saw them, so that their digits stay.
const people = new Set();

function knownPeople() {
  for (const take of allTakes()) for (const row of take.rows) if (row[4]) people.add(row[4]);
  return [...people];
}

// Accept the chosen laugh as `name`'s, or as nobody's if that is empty. If they `joined` it, they get a copy.
function giveTo(name, joined = false) {
  if (!current) return say("Choose a laugh first.");
  const laugh = { ...current, speaker: name.replace(/\s+/g, " ").trim() || undefined };
  if (joined && !laugh.speaker) return;
  const before = editOf(current, joined && current.verdict !== "rejected" ? "laughter" : "undecided");
  if (commit([[laugh.lane, [before, editOf(laugh, "laughter")]]])) choose(laugh);
}

function askWho(joined) {
  if (!current) return say("Choose a laugh first.");
  const known = knownPeople(), listing = known.slice(0, 9).map((name, n) => `\n${n + 1}  ${name}`).join("");
  const answer = prompt(`Who ${joined ? "else " : ""}laughed?${listing}`, joined ? "" : (current.speaker ?? ""));
  if (answer !== null) giveTo((/^[1-9]$/.test(answer) && known[answer - 1]) || answer, joined);
}

function decide(label) {
  if (!current) return say("Choose a laugh first.");
  const decided = current, place = listed.indexOf(current);
  // Rejecting a laugh that a person added only deletes it: that says nothing against the laughs under it.
  if (label === "rejected" && current.verdict === "accepted") {
    if (!group.detected) return say("Wait for the model's laughs first.");
    if (!wasProposed(current) || othersIn(current).length) return clear();
  }
  const unnamed = label === "rejected" && current.speaker;
  const edits = unnamed ? [editOf(current, "undecided"), editOf({ ...current, speaker: "" }, label)] : [editOf(current, label)];
  if (!commit([[current.lane, edits]])) return;
  pause();
  const later = place < 0 ? listed.filter((laugh) => inOrder(laugh, decided) > 0) : listed.slice(place);
  const next = withVerdict(later, "")[0] ?? withVerdict(listed, "")[0];
  if (next) select(next);
}

// Taking back the decision on one of the model's laughs also frees what was trimmed off it.
function clear() {
  if (!current?.verdict) return;
  const { lane: on, start, end, score } = current, proposed = wasProposed(current) && !othersIn(current).length, { extent } = on.take;
  const level = { ...settings, threshold: Math.min(settings.usual, score) };
  const whole = proposed ? finder(proposals(on.contents.segments, [], [extent], extent[1], level))([start, end]) : [];
  if (!commit([[on, [editOf(current, "undecided"), ...whole.map((span) => [...span, "unsure", on.channel])]]]) || proposed) return;
  choose(null);
  say("The laugh is deleted. Undo brings it back.");
}

// Fit a `wanted` laugh into its recording, and between the decided laughs on either side of the `old` one
// or of the time `from`. Return null if next to nothing is left of it. Other people's are not in its way.
function fitted(wanted, old, from = wanted.start) {
  const { take, contents } = wanted.lane, spansOf = (laughs) => laughs.map(({ start, end }) => [start, end]);
  const inTheWay = contents.laughs.filter(({ verdict, speaker }) => verdict === "rejected" || (verdict && (!old || speaker === old.speaker)));
  const taken = difference(spansOf(inTheWay), spansOf(old ? [old] : []));
  const anchor = clamp(old ? (old.start + old.end) / 2 : from, ...take.extent);
  const room = difference([take.extent], taken).find(([start, end]) => start <= anchor && anchor <= end) ?? [0, 0];
  const [start, end] = [wanted.start, wanted.end].map((time) => rounded(clamp(time, ...room)));
  return end - start < SHORTEST ? null : { lane: wanted.lane, start, end, verdict: "accepted", speaker: old?.speaker, key: old?.key };
}

// Accept a `laugh` that has been fitted, in place of the `old` one if there is one. Return whether it could.
function place(laugh, old) {
  if (old && !laugh.lane.contents.laughs.some(({ key }) => key === old.key)) return say("That laugh has just changed.");
  const freed = old ? [editOf(old, "undecided"), editOf(old, "checked")] : [];
  if (!commit([[laugh.lane, [...freed, editOf(laugh, "laughter")]]])) return false;
  choose(laugh);
  return true;
}

function add() {
  if (!lane) return;
  const start = rounded(playhead()), next = lane.contents.laughs.find((laugh) => laugh.end > start);
  const laugh = fitted({ lane, start, end: Math.min(start + NEW_LAUGH, next?.start ?? Infinity) });
  // Playing the chosen laugh leaves the playhead just past it, which points at no missed one.
  const atChosen = current && !playing.roaming && start >= current.start - LEAD && start < current.end + CONTEXT / 2;
  if (laugh && laugh.end - laugh.start >= SLIVER && !atChosen) place(laugh);
  else say("Move the playhead to the missed laugh first.");
}

function setEdge(edge) {
  if (!current) return say("Choose a laugh first.");
  const laugh = fitted({ ...current, [edge]: playhead() }, current);
  if (laugh && shared([current.start, current.end], [view.start, view.end]) > 0) place(laugh, current);
  else say(`The laugh cannot ${edge} there.`);
}

// Undecided laughs stay unsure, since checking a stretch says nothing about them.
function check(start, end, action = "checked") {
  if (action === "checked" && !(group.detected && group.audible)) return say("Wait for the sound and the model's laughs first.");
  if (action === "checked" && performance.now() - movedOnAt < GLANCE) return say("This has only just come into view. Listen to it first.");
  return commit(group.lanes.map((each) => {
    const undecided = withVerdict(each.contents.laughs, "").map((laugh) => [laugh.start, laugh.end]);
    const inside = [start, end].map((time) => rounded(clamp(time, ...each.take.extent)));
    const spans = difference([inside], action === "checked" ? undecided : []);
    return [each, spans.map((span) => [...span, action, each.channel])];
  }));
}

const undecidedIn = (start, end) => withVerdict(group.laughs, "").filter((laugh) => shared([laugh.start, laugh.end], [start, end]) > 0);

function checkView() {
  const { start, end } = view, left = undecidedIn(start, end).length;
  if (!check(start, end)) return;
  if (left) say(`${counted(left, "undecided laugh")} there will stay unsure.`);
  if (end >= group.duration - TOUCHING) return;
  movedOnAt = performance.now();
  view.moveTo(end);
  choose(null);
  seek(end);
  if (autoplay()) play(end, view.end);
}

function checkAll() {
  const left = undecidedIn(0, group.duration).length, next = groups[group.number + 1];
  if (!check(0, group.duration)) return;
  say(left ? `${counted(left, "undecided laugh")} will stay unsure.` : `${group.name} is done.`);
  if (left || !next) return;
  movedOnAt = performance.now();
  openGroup(next);
}

function acceptRest() {
  commit(group.lanes.map((each) => [each, withVerdict(each.contents.laughs, "").map((laugh) => editOf(laugh, "laughter"))]));
}

function download(rows, lanes, name) {
  const href = URL.createObjectURL(new Blob([csvOf(rows, lanes > 1)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  say(`${name} is in your downloads.`);
}

function save() {
  if (served) return say("Each decision is saved as you make it.");
  const [take] = group.takes;
  download(take.rows, take.lanes.length, take.file);
  take.exported = take.rows;
  update();
}

// Put `rows` in place of a single page's decisions, as a step that can be undone.
function replaceAll(rows) {
  commit(group.lanes.map((each) => {
    const { take, channel } = each, marks = marksIn(take.rows, channel).map(takenBack);
    const everything = union([take.extent, ...marks]).map((span) => [...span, "checked", channel]);
    return [each, [...marks, ...everything, ...rows.filter((row) => row[3] === channel)]];
  }));
  say("The decisions are replaced. Undo brings them back.");
}

// These are the decisions of a page on the same sound, which had other labels or channels.
const otherDecisions = () => group.takes[0]?.others?.[0];

function forgetOthers() {
  withStorage((storage) => storage.removeItem(otherDecisions().key));
  readStorage();
}

function step(share) {
  landed = true;
  seek(playhead() + share * view.span);
  view.reveal(playhead());
  choose(laughAt(lane, playhead()) ?? chosen, lane);
}

function nextLane() {
  const lanes = group.lanes;
  if (lanes.length < 2) return;
  lane = lanes[(lanes.indexOf(lane) + 1) % lanes.length];
  seek(playhead());
  choose(laughAt(lane, playhead()) ?? chosen, lane);
}

const ACTIONS = {
  accept: () => decide("laughter"),
  reject: () => decide("rejected"),
  clear,
  play: togglePlay,
  context: () => playCurrent(CONTEXT),
  undo,
  add,
  who: () => askWho(false),
  export: save,
  lane: nextLane,
  "accept-rest": acceptRest,
  restart: () => replaceAll(group.takes[0].start),
  "use-others": () => {
    replaceAll(otherDecisions().rows);
    if (!group.takes[0].unkept) forgetOthers();
  },
  "save-others": () => download(otherDecisions().rows, otherDecisions().lanes, `earlier ${group.takes[0].file}`),
  "forget-others": forgetOthers,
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
  p: (event) => askWho(event.shiftKey),
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, () => (knownPeople()[digit - 1] ? giveTo(knownPeople()[digit - 1]) : askWho(false))])),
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
  let action = command ? !event.shiftKey && { z: undo, s: save }[key] : (!event.altKey || "[]".includes(key)) && KEYS[key];
  if (target.matches("#recordings button")) action = { arrowdown: KEYS["]"], arrowup: KEYS["["] }[key] ?? action;
  if (!action || own || element("keys").open) return;
  event.preventDefault();
  if (!event.repeat || key in MOVES) action(event);
};

document.onclick = ({ target, detail: clicks }) => {
  const button = target.closest("button"), row = target.closest(".row"), action = button?.id || button?.className;
  // After a click the keys are the review's again. Without `clicks`, it was the keyboard that pressed.
  if (clicks && target.closest("button, input")) document.activeElement.blur();
  // A double click is one decision, though the list has moved on under the pointer.
  if (clicks > 1 && (row || ["check-view", "check-all", "next", "add", "export"].includes(action) || target.closest("#others"))) return;
  if (row && action !== "replay" && button) select(row.laugh, false);
  else if (row) return select(row.laugh, true);
  if (button?.parentElement === element("recordings")) openGroup(groups[[...button.parentElement.children].indexOf(button)]);
  else ACTIONS[action]?.();
};

const sliderKey = () => `laughtorch-threshold ${groups[0].takes[0].sound} ${settings.usual}`;
element("threshold").oninput = ({ target }) => {
  settings.threshold = Number(target.value);
  if (!served) withStorage((storage) => storage.setItem(sliderKey(), target.value));
  choose(chosen);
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

// Chromium may give a file that asks too early a storage that is empty and keeps nothing, without an
// error. The load event is still too early; once the browser has answered a question, it knows the page.
async function openStored() {
  await Promise.allSettled([navigator.storage?.persisted()]);
  receive(data.state);
  for (const type of ["storage", "pageshow"]) addEventListener(type, readStorage);
  withStorage((storage) => (settings.threshold = Number(storage[sliderKey()] ?? settings.usual)));
  arrive();
}

// Without an icon the browser would ask the server for one, and be refused.
document.head.append(Object.assign(document.createElement("link"), { rel: "icon", href: "data:," }));
if (served) {
  group = groups[location.hash.slice(1) - 1] ?? group;
  poll();
} else openStored();
