// The list of laughs, the list of recordings, and the lines that say how far the review has come.

const ROW_HEIGHT = 42; // pixels
const list = element("list"), rowsInSight = new Map();
let group = groups[0], lane = null, listed = [];
let chosen = null, current = null; // the laugh as it was chosen, and the listed one that is there now

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const withVerdict = (laughs, verdict) => laughs.filter((laugh) => laugh.verdict === verdict);
const laughAt = (lane, time) => lane?.contents.laughs.findLast(({ start, end }) => start <= time && time <= end);
const everywhere = () => element("order").value === "everywhere";

// Writing the same text again would make a screen reader repeat it.
function put(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

let toastTimer = 0;

function say(text) {
  put(element("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => put(element("toast"), ""), 4000);
}

function inOrder(a, b) {
  const byScore = element("order").value === "time" ? 0 : (a.score ?? 2) - (b.score ?? 2);
  return byScore || a.lane.group.number - b.lane.group.number || a.start - b.start;
}

// Only the rows in sight exist, however many laughs there are. They are kept, and so is the focus.
function fillList() {
  const rows = element("rows");
  rows.style.height = `${listed.length * ROW_HEIGHT}px`;
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 5, 0);
  const inSight = listed.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10);
  const keys = new Set(inSight.map((laugh) => laugh.key));
  for (const [key, row] of rowsInSight) if (!keys.has(key) && rowsInSight.delete(key)) row.remove();
  inSight.forEach((laugh, n) => {
    const row = rowsInSight.get(laugh.key) ?? element("row").content.firstElementChild.cloneNode(true);
    rowsInSight.set(laugh.key, row);
    if (rows.children[n] !== row) rows.insertBefore(row, rows.children[n] ?? null);
    fillRow(row, laugh, first + n);
  });
}

function fillRow(row, laugh, index) {
  const part = (name) => row.querySelector(name), active = laugh.key === current?.key;
  Object.assign(row, { laugh, className: `row ${laugh.verdict} ${active ? "current" : ""}` });
  row.setAttribute("aria-current", active);
  row.style.top = `${index * ROW_HEIGHT}px`;
  put(part(".time"), clock(laugh.start));
  put(part(".length"), `${(laugh.end - laugh.start).toFixed(1)} s`);
  part(".bar span").style.width = `${100 * (laugh.score ?? 0)}%`;
  put(part(".score"), laugh.score?.toFixed(2) ?? "–");
  put(part(".where"), [everywhere() && laugh.lane.group.name, laugh.lane.name, laugh.speaker].filter(Boolean).join(", "));
  part(".accept").setAttribute("aria-pressed", laugh.verdict === "accepted");
  part(".reject").setAttribute("aria-pressed", laugh.verdict === "rejected");
  part(".clear").disabled = !laugh.verdict;
  for (const button of row.querySelectorAll("button")) button.tabIndex = active || (!current && !index) ? 0 : -1;
}

function fillRecordings() {
  const items = element("recordings").children;
  while (items.length < groups.length) element("recordings").append(element("recording").content.cloneNode(true));
  let [decided, all, finished] = [0, 0, 0];
  for (const each of groups) {
    const item = items[each.number], laughs = each.laughs, done = laughs.length - withVerdict(laughs, "").length;
    const through = each.detected && each.lanes.length > 0 && done === laughs.length, checked = each.percentChecked;
    const failed = each.takes.some((take) => take.problems.length);
    let progress = each.detected ? `${done} of ${counted(laughs.length, "laugh")}` : done ? `${done} decided` : "waiting…";
    if (each.detected && !each.lanes.length) progress = "cannot be opened";
    else if (done || checked) progress += checked === 100 ? " · all checked" : ` · ${checked}% checked`;
    item.className = `${failed ? "failed" : ""} ${through && (done || checked) ? "through" : ""}`;
    item.setAttribute("aria-current", each === group);
    item.tabIndex = each === group ? 0 : -1;
    item.title = each.name;
    put(item.querySelector(".name"), each.name);
    put(item.querySelector(".note"), progress);
    item.querySelector(".bar span").style.width = `${each.detected && laughs.length ? (100 * done) / laughs.length : checked}%`;
    [decided, all, finished] = [decided + done, all + laughs.length, finished + each.detected];
  }
  const waiting = groups.length - finished;
  put(element("overall"), `${decided} of ${counted(all, "laugh")} decided${waiting ? `; detecting in ${waiting} more` : ""}`);
}

function savingLine(accepted, rejected) {
  const takes = group.takes, files = takes.length > 1 ? "beside each microphone's file" : `in ${takes[0]?.file}`;
  if (served) {
    if (link.trouble || takes.some((take) => take.obstacle)) return "Decisions cannot be saved";
    if (allTakes().some((take) => take.atRisk)) return "Saving…";
    return takes.some((take) => take.saved?.written) ? `✓ Saved ${files}` : group.lanes.length ? `Decisions are saved ${files}` : "";
  }
  const unsure = group.percentChecked < 100 ? "; undecided laughs and unchecked time as unsure" : "";
  const contents = `${counted(accepted, "laugh")}, ${rejected} rejected${unsure}`;
  return `${takes[0].exported === takes[0].rows ? "✓ Saved" : "Save writes"} ${takes[0].file}: ${contents}`;
}

function fillLines() {
  const [accepted, rejected, undecided] = ["accepted", "rejected", ""].map((verdict) => withVerdict(group.laughs, verdict).length);
  const left = withVerdict(listed, "").length, checked = group.percentChecked, ready = group.detected && group.lanes.length > 0;
  const waiting = !group.audible ? "Reading the sound…" : !group.detected ? "Listening for laughs…" : "";
  put(element("name"), group.name);
  document.title = `${group.name} – laughs`;
  put(element("tally"), `${counted(accepted + undecided, "laugh")}: ${accepted} accepted, ${undecided} undecided · ${rejected} rejected`);
  put(element("saving"), savingLine(accepted, rejected));
  const unkept = group.takes[0]?.unkept && "This browser's storage is full or switched off. Save the labels before you close the page.";
  const problems = [link.trouble, link.dropped, unkept, ...group.takes.flatMap((take) => [take.obstacle, ...take.problems])];
  put(element("problems"), problems.filter(Boolean).join("\n"));
  put(element("origin"), group.takes.map((take) => take.note).filter(Boolean).join("\n"));
  put(element("waiting"), waiting);
  element("empty").hidden = listed.length > 0 || !ready;

  const over = ready && !left && listed.length > 0;
  const more = everywhere() && !groups.every((each) => each.detected && each.audible) ? " so far" : "";
  const time = checked === 100 ? "All of the time is checked." : `${checked}% of the time is checked; the rest is saved as unsure.`;
  put(element("progress"), ready ? `${over ? `That was the last laugh${more}. ` : ""}${time}` : "");
  element("finish").classList.toggle("over", over);
  element("undo").disabled = !undoable.length;
  element("accept-rest").hidden = served || !undecided;
  element("next").hidden = !over || group === groups.at(-1) || everywhere();
  element("lane").hidden = group.lanes.length < 2;
  element("work").classList.toggle("halted", Boolean(link.trouble));
  element("others").hidden = !otherDecisions();
  element("use-others").hidden = otherDecisions()?.lanes !== group.lanes.length;
  element("threshold").disabled = settings.threshold === null;
  Object.assign(element("threshold"), { min: Math.min(settings.lowest, settings.usual ?? 1), value: settings.threshold });
  put(element("threshold-value"), settings.threshold?.toFixed(2) ?? "");
  element("stage").style.setProperty("--lanes", group.lanes.length);
}

function update() {
  const sources = everywhere() ? groups.filter((each) => each.audible || each === group) : [group];
  listed = sources.flatMap((each) => each.laughs).sort(inOrder);
  // The choice follows its sound when the slider or another tab changes the edges.
  const overlap = (laugh) => shared([chosen.start, chosen.end], [laugh.start, laugh.end]);
  const there = chosen?.lane.contents.laughs.filter((laugh) => overlap(laugh) > TOUCHING) ?? [];
  const same = there.filter((laugh) => laugh.start === chosen.start && laugh.end === chosen.end);
  current = same.find((laugh) => laugh.speaker === chosen.speaker) ?? same[0] ?? there.sort((a, b) => overlap(b) - overlap(a))[0] ?? null;
  if (served) fillRecordings();
  fillLines();
  fillList();
  draw();
}

// Make `laugh` the one that the keys decide on, and scroll the list to it. `heard` is the lane to play.
function choose(laugh, heard = laugh?.lane ?? lane) {
  const focused = list.contains(document.activeElement) && document.activeElement.className;
  [chosen, lane] = [laugh ?? null, heard];
  update();
  const index = listed.indexOf(current), top = index * ROW_HEIGHT;
  if (index < 0) return;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
  fillList();
  if (focused) rowsInSight.get(current.key)?.querySelector(`.${focused}`)?.focus({ preventScroll: true });
}
