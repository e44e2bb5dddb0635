// The recordings, and how their rows reach the server's files or the browser's storage.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent), served = !data.state;
const settings = { threshold: null }; // the server's, and the slider's threshold
const link = { revision: 0, trouble: "", dropped: "", timer: 0 };
const PATIENCE = 10_000; // milliseconds for the server to save a decision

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
    const unsure = unsureIn(rows, this.channel);
    const segments = shifted(own, shift), segmentsAt = finder(segments);
    const laughs = [...marks, ...proposals(own, marks, unsure, duration, settings)].sort(byStart).map((span) => {
      const [[start, end, label, , speaker]] = shifted([span], shift), scores = segmentsAt([start, end]).map((segment) => segment[2]);
      const verdict = { laughter: "accepted", rejected: "rejected" }[label] ?? "";
      const key = `${this.take.address}/${this.channel} ${span[0]} ${span[1]} ${speaker ?? ""}`;
      return { lane: this, start, end, verdict, speaker, key, score: scores.length ? Math.max(...scores) : null };
    });
    this.inputs = inputs;
    return (this.cached = { laughs, segments, segmentsAt, unsure: shifted(unsure, shift) });
  }
}

// One recording, whose `rows` are its timeline of decisions.
class Take {
  constructor(group, index) {
    Object.assign(this, { group, index, address: `${group.number}/${index}`, lanes: [], rows: [] });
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
    Object.assign(this, facts);
    if (!saved) return;
    if (!this.lanes.length) this.lanes = Array.from({ length: lanes }, (_, channel) => new Lane(this, channel));
    this.load({ ...saved, revision });
  }
}

// Its rows are those of the server's file, but for the changes that are on their way there.
class ServedTake extends Take {
  sending = [];

  get atRisk() {
    return this.sending.length > 0;
  }

  load(saved) {
    if (!(saved.revision < this.saved?.revision)) this.saved = saved;
    if (!this.sending.length) this.rebase();
  }

  // A change holds only while the file says of its time what the reviewer saw there.
  rebase() {
    ({ rows: this.rows, version: this.version } = this.saved);
    this.sending = this.sending.filter(({ edits, seen }) => {
      if (under(this.rows, edits) === seen) return (this.rows = edited(this.rows, edits));
      link.dropped = `Your last decision was not saved, since that part of ${this.file} had just been changed elsewhere.`;
      return false;
    });
  }

  change(edits) {
    const waiting = this.sending.push({ edits, seen: under(this.rows, edits) });
    this.rows = edited(this.rows, edits);
    link.dropped = "";
    if (waiting === 1) this.send();
  }

  // The server takes the rows only if its file is the version that they were made from.
  async send() {
    while (this.sending.length) {
      const sent = this.sending.length, body = JSON.stringify({ version: this.version, rows: this.rows });
      try {
        const response = await request(`labels/${this.address}`, { method: "PUT", body, signal: AbortSignal.timeout(PATIENCE) });
        if (!response.ok && response.status !== 409) throw new Error(await response.text());
        this.load(await response.json());
        if (response.ok) this.sending.splice(0, sent);
      } catch (error) {
        this.sending = [];
        link.dropped = link.trouble ? "Your last decision may not have been saved." : `Your last decision was not saved: ${error.message}`;
      }
      this.rebase();
    }
    update();
  }
}

// Its rows are kept in the browser's storage, under a digest of the sound and one of the rows that the
// page starts from. So a page with other labels or channels has decisions of its own.
class StoredTake extends Take {
  load({ rows }) {
    Object.assign(this, { rows, start: rows, stored: null, others: [], prefix: `laughtorch-rows ${this.sound} ` });
    this.key = this.prefix + this.beginning;
    withStorage((storage) => Object.entries(this.journals).forEach(([id, lanes]) => this.convert(storage, id, lanes)));
    this.read();
  }

  // Pages of earlier versions kept a journal of edits. It stays, since such a page may be opened again.
  convert(storage, id, lanes) {
    const keys = Object.keys(storage).filter((key) => key.startsWith(`laughtorch ${id} `)).sort();
    const note = `laughtorch-converted ${id}`, fits = lanes === this.lanes.length;
    if (!keys.length || storage[note] === keys.at(-1)) return;
    const edits = keys.flatMap((key) => JSON.parse(storage[key]));
    const rows = edited(fits ? this.start : [[...this.extent, "unsure", 0]], edits);
    const own = fits && !storage[this.key] && this.start.every((row) => row[2] === "unsure");
    if (own) this.rows = rows; // even if storage is full
    storage.setItem(own ? this.key : this.prefix + id, JSON.stringify({ rows, lanes }));
    storage.setItem(note, keys.at(-1));
  }

  read() {
    withStorage((storage) => {
      const text = storage.getItem(this.key);
      if (text !== this.stored) Object.assign(this, { stored: text, rows: text ? JSON.parse(text).rows : this.start });
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix) && key !== this.key).sort();
      const known = [this.start, this.rows].map((rows) => csvOf(rows, true));
      this.others = keys.map((key) => ({ key, ...JSON.parse(storage[key]) })).filter(({ rows }) => !known.includes(csvOf(rows, true)));
    });
  }

  change(edits) {
    this.read();
    this.rows = edited(this.rows, edits);
    const text = JSON.stringify({ rows: this.rows, lanes: this.lanes.length });
    if (withStorage((storage) => storage.setItem(this.key, text))) this.stored = text;
    this.unkept = this.stored !== text;
  }

  get atRisk() {
    return this.unkept && this.exported !== this.rows;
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
    takes.forEach((take, index) => (group.takes[index] ??= new (served ? ServedTake : StoredTake)(group, index)).receive(take, state.revision));
  }
  link.revision = state.revision;
}

// Each run has a token of its own, so a tab never reaches a later server.
async function request(address, options) {
  try {
    const response = await fetch(address, options);
    if (response.status === 403) throw new Error("the server has another token");
    link.trouble = "";
    return response;
  } catch (error) {
    link.trouble = "The server is gone, so this page takes no decisions. Run the command again, and go on at the address that it prints.";
    throw error;
  }
}

async function poll() {
  const before = [link.revision, link.trouble].join();
  try {
    const state = await (await request(`changes/${link.revision}/${group.number}`)).json();
    if (state.revision >= link.revision) receive(state);
  } catch (error) {
    if (!link.trouble) throw error;
  } finally {
    clearTimeout(link.timer);
    link.timer = setTimeout(poll, (group.audible && group.detected) || link.trouble ? 1000 : 150);
  }
  if (before !== [link.revision, link.trouble].join()) await arrive();
}

function readStorage() {
  group.takes[0].read();
  update();
}

addEventListener("beforeunload", (event) => allTakes().some((take) => take.atRisk) && event.preventDefault());
