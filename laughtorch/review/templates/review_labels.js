// The timeline of decisions, and the laughs that are listed from it. Times are seconds.
//
// The timeline is the rows of the label file: marks, which are "laughter" or "rejected", and "unsure"
// time. Time without a row is checked. Undecided laughs are no part of it, and lie only in unsure time.
//
// A span is [start, end]. A row adds a label, a channel and any laugher's name, as in the file. An edit has
// an action for a label: "laughter" or "rejected" to decide, "undecided" to take that back, "checked" for time
// that holds no other laugh, and "unsure" to take that back.

const TOUCHING = 1e-6;
const SLIVER = 0.2, FAINT_EDGE = 1; // less than this beside a decided laugh is only its edge
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (time) => Math.round(time * 1000) / 1000;
const byStart = (a, b) => a[0] - b[0];
const lengthOf = (spans) => spans.reduce((sum, [start, end]) => sum + end - start, 0);
const shared = (a, b) => Math.min(a[1], b[1]) - Math.max(a[0], b[0]);
const shifted = (spans, by) => spans.map(([start, end, ...rest]) => [rounded(start + by), rounded(end + by), ...rest]);

function union(spans, gap = 0) {
  const joined = [];
  for (const [start, end] of spans.toSorted(byStart)) {
    const last = joined.at(-1);
    if (last && start - last[1] <= gap + TOUCHING) last[1] = Math.max(last[1], end);
    else joined.push([start, end]);
  }
  return joined;
}

// A function that gives those of the `sorted` spans that share time with another.
function finder(sorted) {
  let furthest = 0;
  const reach = sorted.map((span) => (furthest = Math.max(furthest, span[1])));
  return (span) => {
    let low = 0;
    for (let high = sorted.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (reach[middle] > span[0]) high = middle;
      else low = middle + 1;
    }
    const found = [];
    for (; sorted[low]?.[0] < span[1]; low++) if (shared(sorted[low], span) > TOUCHING) found.push(sorted[low]);
    return found;
  };
}

function difference(kept, removed) {
  const holesIn = finder(union(removed));
  return union(kept).flatMap((span) => {
    const edges = [span[0], ...holesIn(span).flat(), span[1]];
    return edges.flatMap((edge, n) => (n % 2 === 0 && edges[n + 1] - edge > TOUCHING ? [[edge, edges[n + 1]]] : []));
  });
}

const intersection = (a, b) => difference(a, difference(a, b));
const bestScore = (segments) => segments.reduce((best, segment) => Math.max(best, segment[2]), 0);
const channelsOf = (edits) => [...new Set(edits.map((edit) => edit[3]))];
const marksIn = (rows, channel) => rows.filter((row) => row[3] === channel && row[2] !== "unsure");
const unsureIn = (rows, channel) => rows.filter((row) => row[3] === channel && row[2] === "unsure");
const sameSpan = (a, b) => a[0] === b[0] && a[1] === b[1];
const sameMark = (a, b) => sameSpan(a, b) && a[4] === b[4];
const takenBack = ([start, end, , ...rest]) => [start, end, "undecided", ...rest];
const decides = (edit) => !["checked", "unsure"].includes(edit[2]);

// An edit replaces only the mark that has its very span and name, and never cuts into another.
function edited(rows, edits) {
  for (const channel of channelsOf(edits)) {
    let marks = marksIn(rows, channel), unsure = unsureIn(rows, channel);
    for (const edit of edits.filter((edit) => edit[3] === channel)) {
      if (decides(edit)) marks = marks.filter((mark) => !sameMark(mark, edit));
      if (edit[2] === "laughter" || edit[2] === "rejected") marks.push(edit);
      else unsure = edit[2] === "checked" ? difference(unsure, [edit]) : [...unsure, edit];
    }
    unsure = difference(unsure, marks).map((span) => [...span, "unsure", channel]);
    rows = [...rows.filter((row) => row[3] !== channel), ...marks, ...unsure];
  }
  return rows.toSorted((a, b) => byStart(a, b) || a[3] - b[3] || a[1] - b[1] || ((a[4] ?? "") < (b[4] ?? "") ? -1 : 1));
}

// Describe what `rows` say of the time that `edits` touch, to tell later whether that has changed.
function under(rows, edits) {
  return JSON.stringify(channelsOf(edits).sort().map((channel) => {
    const spans = union(edits.filter((edit) => edit[3] === channel)), spansAt = finder(spans);
    return [marksIn(rows, channel).filter((mark) => spansAt(mark).length).sort(), intersection(spans, unsureIn(rows, channel))];
  }));
}

// List the edits that undo `edits` of `rows`.
function inverse(rows, edits) {
  return channelsOf(edits).flatMap((channel) => {
    const own = edits.filter((edit) => edit[3] === channel), marks = marksIn(rows, channel);
    const checked = difference(own, unsureIn(rows, channel));
    return [
      ...own.filter(decides).map((edit) => marks.find((mark) => sameMark(mark, edit)) ?? takenBack(edit)),
      ...checked.map((span) => [...span, "checked", channel]),
      ...difference(own, checked).map((span) => [...span, "unsure", channel]),
    ];
  });
}

// List the laughs that `detect` makes of scored `segments`, as far as they lie in `unsure` time.
function proposals(segments, marks, unsure, duration, { threshold, usual, min_gap, min_duration, pad }) {
  const high = segments.filter((segment) => segment[2] >= threshold);
  const highAt = finder(high), marksAt = finder(marks), unsureAt = finder(unsure);
  const open = union(high, Math.max(min_gap, 2 * pad)).flatMap((run) => {
    const parts = highAt(run), decided = marksAt(run);
    if (!decided.length) return parts;
    // A lower threshold widens a decided laugh, which makes no new one. What the decision left out does.
    const level = Math.min(usual, bestScore(decided.flatMap(highAt)));
    return union(parts.filter((part) => part[2] >= level)).flatMap((laugh) =>
      intersection([laugh], unsureAt(laugh)).filter(([start, end]) => {
        const fainter = bestScore(highAt([start, end])) < bestScore(highAt([start - 0.001, end + 0.001]));
        return sameSpan(laugh, [start, end]) || end - start >= (fainter ? FAINT_EDGE : SLIVER);
      }));
  });
  const openAt = finder(union(open)), shaped = union(open, min_gap)
    .filter(([start, end]) => end - start >= min_duration - TOUCHING)
    .map(([start, end]) => [rounded(Math.max(start - pad, 0)), rounded(Math.min(end + pad, duration))]);
  return intersection(shaped, difference(unsure, marks)).filter((span) => openAt(span).length);
}

// As `csv_text` writes a cell: a spreadsheet is not to run it.
function cellOf(text) {
  const safe = /^'*[=+\-@]/.test(text) && !/^-[\d.]+$/.test(text) ? `'${text}` : text;
  return /[",]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function csvOf(rows, apart) {
  const kept = [true, true, true, apart, rows.some((row) => row[4])];
  const table = rows.map(([start, end, label, channel, speaker = ""]) => [start.toFixed(3), end.toFixed(3), label, channel, cellOf(speaker)]);
  return [["start", "end", "label", "channel", "speaker"], ...table].map((row) => row.filter((_, n) => kept[n]).join(",") + "\n").join("");
}
