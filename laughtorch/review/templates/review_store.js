// The recordings, and how decisions reach the server's files or the browser's storage.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent), served = !data.state;
const settings = { threshold: null }; // the server's, and the slider's threshold
const link = { revision: 0, trouble: "", replaced: false, atRisk: false, timer: 0 };
let latestChange = 0;

// Storage may be switched off or full.
function withStorage(action) {
  try {
    return action(localStorage) ?? true;
  } catch {
    return false;
  }
}

// One channel of a take, or all of them mixed.
class Lane {
  constructor(take, channel) {
    Object.assign(this, { take, channel, group: take.group, inputs: [], waveform: null });
  }

  get name() {
    const parts = [this.group.takes.length > 1 && this.take.name.replace(/\.\w+$/, ""), this.take.lanes.length > 1 && `channel ${this.channel}`];
    return parts.filter(Boolean).join(", ");
  }

  // Its laughs, unsure time and segments on the group's clock, worked out again only after a change.
  get contents() {
    const { rows, candidates, duration, shift } = this.take, inputs = [rows, candidates, shift, settings.threshold];
    if (inputs.every((input, n) => input === this.inputs[n])) return this.cached;
    const own = candidates.filter((segment) => segment[3] === this.channel), marks = marksIn(rows, this.channel);
    const segments = shifted(own, shift), segmentsAt = finder(segments);
    const laughs = [...marks, ...proposals(own, marks, duration, settings)].sort(byStart).map((span) => {
      const [[start, end, label]] = shifted([span], shift), scores = segmentsAt([start, end]).map((segment) => segment[2]);
      const verdict = { laughter: "accepted", rejected: "rejected" }[label] ?? "";
      const key = `${this.take.address}/${this.channel} ${span[0]} ${span[1]}`;
      return { lane: this, start, end, verdict, key, score: scores.length ? Math.max(...scores) : null };
    });
    this.inputs = inputs;
    return (this.cached = { laughs, segments, segmentsAt, unsure: shifted(unsureIn(rows, this.channel), shift) });
  }
}

// One recording. Its `rows` are those `saved`, with the `pending` changes made to them.
class Take {
  constructor(group, index) {
    Object.assign(this, { group, index, address: `${group.number}/${index}`, lanes: [], rows: [] });
    Object.assign(this, { pending: new Map(), revision: 0, sending: false, error: "" });
  }

  // Its file keeps its own times. The group's clock starts with the microphone that began first.
  get shift() {
    return rounded(this.offset - Math.min(...this.group.takes.map((take) => take.offset)));
  }

  // On that clock. The end is rounded up, as in the file.
  get extent() {
    return [this.shift, rounded(this.shift + Math.ceil(this.duration * 1000) / 1000)];
  }

  receive({ saved, lanes, ...facts }, revision) {
    Object.assign(this, facts, { prefix: `laughtorch ${facts.id} ` });
    if (!saved) return;
    if (!this.lanes.length) {
      this.lanes = Array.from({ length: lanes }, (_, channel) => new Lane(this, channel));
      withStorage((storage) => Object.keys(storage).forEach((key) => this.adopt(key, storage[key])));
    }
    this.confirm(saved, revision);
    this.send();
  }

  confirm(saved, revision) {
    if (revision >= this.revision) Object.assign(this, { saved, revision });
    this.replay();
  }

  replay() {
    const edits = [...this.pending.keys()].sort().flatMap((key) => this.pending.get(key));
    this.rows = edited(this.saved.rows, edits.filter((edit) => edit[3] < this.lanes.length));
  }

  // Each change has a key of its own in storage, so that tabs cannot overwrite each other's.
  adopt(key, value) {
    if (!key?.startsWith(this.prefix)) return false;
    if (value) this.pending.set(key, JSON.parse(value));
    else this.pending.delete(key);
    return true;
  }

  stash(changes = this.pending) {
    for (const [key, edits] of changes) link.atRisk ||= !withStorage((storage) => storage.setItem(key, JSON.stringify(edits)));
  }

  change(edits) {
    latestChange = Math.max(latestChange + 1, Date.now());
    const key = `${this.prefix}${latestChange} ${Math.random()}`;
    this.pending.set(key, edits);
    this.rows = edited(this.rows, edits);
    if (!served || link.trouble || this.error) this.stash([[key, edits]]);
    this.send();
  }

  // The server takes the rows only if the file is as we last saw it. If not, we edit the newer one.
  async send() {
    if (!served || this.sending || !this.pending.size) return;
    this.sending = true;
    try {
      while (this.pending.size) {
        const keys = [...this.pending.keys()], body = JSON.stringify({ version: this.saved.version, rows: this.rows });
        const response = await request(`labels/${this.address}`, { method: "PUT", body });
        if (!response.ok && response.status !== 409) throw new Error((this.error = await response.text()));
        const { revision, ...saved } = await response.json();
        for (const key of response.ok ? keys : []) {
          this.pending.delete(key);
          withStorage((storage) => storage.removeItem(key));
        }
        this.error = "";
        this.confirm(saved, revision);
      }
    } catch {
      this.stash(); // `poll` tries again
    }
    this.sending = false;
    update();
  }
}

// What is on screen at once: a recording, or a meeting's microphones.
class Group {
  constructor(number) {
    Object.assign(this, { number, name: "", takes: [], audible: false, detected: false });
  }

  get lanes() {
    return this.takes.flatMap((take) => take.lanes);
  }

  get laughs() {
    return this.lanes.flatMap((lane) => lane.contents.laughs);
  }

  get duration() {
    return Math.max(...this.takes.map((take) => take.extent[1]), 0.001);
  }

  // The share of its time that someone has reviewed, rounded so that 100 is all of it.
  get percentChecked() {
    const lanes = this.lanes, unsure = lengthOf(lanes.flatMap((lane) => lane.contents.unsure));
    const whole = lengthOf(lanes.map((lane) => lane.take.extent));
    return lanes.length && Math.max(Math.floor(100 * (1 - (unsure && unsure / whole))), 0);
  }

  async loadWaveforms() {
    this.loading ??= (async () => {
      const waveforms = data.waveforms ?? (await (await request(`waveforms/${this.number}`)).json());
      for (const lane of this.lanes) {
        const waveform = waveforms[lane.take.index][lane.channel];
        lane.waveform = waveform && new Waveform(waveform);
      }
    })().catch(() => (this.loading = null));
    await this.loading;
  }
}

const groups = Array.from({ length: data.count }, (_, number) => new Group(number));
const allTakes = () => groups.flatMap((group) => group.takes);

function receive(state) {
  const usual = state.settings.threshold;
  Object.assign(settings, state.settings, { usual, threshold: settings.threshold ?? usual });
  for (const [number, { takes, ...facts }] of Object.entries(state.groups)) {
    const group = Object.assign(groups[number], facts);
    takes.forEach((take, index) => (group.takes[index] ??= new Take(group, index)).receive(take, state.revision));
  }
  link.revision = state.revision;
}

async function request(address, options) {
  try {
    const response = await fetch(address, options);
    link.replaced = response.status === 403;
    if (link.replaced) throw new Error("the server has another token");
    link.trouble = "";
    return response;
  } catch (error) {
    link.trouble = link.replaced
      ? "This review has been started again. Carry on at the new address; your decisions here are saved from there."
      : "The server is not answering. Run the same command again, and the decisions made meanwhile will be saved.";
    throw error;
  }
}

async function poll() {
  const before = [link.revision, link.trouble].join();
  try {
    const state = await (await request(`changes/${link.revision}/${group.number}`)).json();
    if (state.revision >= link.revision) receive(state);
    for (const take of allTakes()) take.send();
  } catch (error) {
    if (!link.trouble) throw error;
  } finally {
    clearTimeout(link.timer);
    if (!link.replaced) link.timer = setTimeout(poll, (group.audible && group.detected) || link.trouble ? 1000 : 150);
  }
  if (before !== [link.revision, link.trouble].join()) await arrive();
}

addEventListener("storage", ({ key, newValue }) => {
  for (const take of allTakes().filter((take) => take.saved && take.adopt(key, newValue))) {
    take.replay();
    take.send();
    update();
  }
});
addEventListener("pagehide", () => served && allTakes().forEach((take) => take.stash()));
addEventListener("beforeunload", (event) => link.atRisk && allTakes().some((take) => take.pending.size) && event.preventDefault());
