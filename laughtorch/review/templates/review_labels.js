// From a model's segments and a label file's rows to the laughs that are listed. Times are seconds.
//
// A span is [start, end]. A row adds a label and a channel, as in the file. An edit has an action
// for a label: "laughter" or "rejected" to decide, "undecided" to take that back, "checked" for time
// that holds no other laugh, and "unsure" to take that back.

const TOUCHING = 1e-6;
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

const marksIn = (rows, channel) => rows.filter((row) => row[3] === channel && row[2] !== "unsure");
const unsureIn = (rows, channel) => rows.filter((row) => row[3] === channel && row[2] === "unsure");
const sameSpan = (a, b) => a[0] === b[0] && a[1] === b[1];
const decides = (edit) => !["checked", "unsure"].includes(edit[2]);

// Doing an edit twice changes nothing, so one that may not have been saved can be sent again.
function edited(rows, edits) {
  for (const channel of new Set(edits.map((edit) => edit[3]))) {
    let marks = marksIn(rows, channel), unsure = unsureIn(rows, channel);
    for (const edit of edits.filter((edit) => edit[3] === channel)) {
      if (decides(edit)) marks = marks.filter((mark) => !sameSpan(mark, edit));
      if (edit[2] === "laughter" || edit[2] === "rejected") marks.push(edit);
      else unsure = edit[2] === "checked" ? difference(unsure, [edit]) : [...unsure, edit];
    }
    unsure = difference(unsure, marks).map((span) => [...span, "unsure", channel]);
    rows = [...rows.filter((row) => row[3] !== channel), ...marks, ...unsure];
  }
  return rows.toSorted((a, b) => byStart(a, b) || a[3] - b[3] || a[1] - b[1]);
}

// The edits that undo `edits` of `rows`, and leave alone whatever another tab has done since.
function inverse(rows, edits) {
  return [...new Set(edits.map((edit) => edit[3]))].flatMap((channel) => {
    const own = edits.filter((edit) => edit[3] === channel), marks = marksIn(rows, channel);
    const checked = difference(own, unsureIn(rows, channel));
    return [
      ...own.filter(decides).map((edit) => marks.find((mark) => sameSpan(mark, edit)) ?? [edit[0], edit[1], "undecided", channel]),
      ...checked.map((span) => [...span, "checked", channel]),
      ...difference(own, checked).map((span) => [...span, "unsure", channel]),
    ];
  });
}

// The laughs that `detect` makes of scored `segments`, less what the `marks` have settled.
function proposals(segments, marks, duration, { threshold, min_gap, min_duration, pad }) {
  const high = segments.filter((segment) => segment[2] >= threshold), marksAt = finder(marks);
  const covers = (a, b) => 2 * shared(a, b) > Math.min(a[1] - a[0], b[1] - b[0]);
  const settled = new Set(high.filter((segment) => marksAt(segment).some((mark) => covers(mark, segment))));
  // The fainter segments at the edges of a laugh are part of it, and settled with it.
  for (const order of [high, high.toReversed()]) {
    let last = null;
    for (const segment of order) {
      if (last && shared(last, segment) > -TOUCHING && segment[2] <= last[2]) settled.add(segment);
      if (settled.has(segment)) last = segment;
    }
  }
  const open = high.filter((segment) => !settled.has(segment)), openAt = finder(open);
  const shaped = union(open, min_gap)
    .filter(([start, end]) => end - start >= min_duration - TOUCHING)
    .map(([start, end]) => [rounded(Math.max(start - pad, 0)), rounded(Math.min(end + pad, duration))]);
  return difference(shaped, marks).filter((span) => openAt(span).length);
}

function csvOf(rows, apart) {
  const table = rows.map(([start, end, ...rest]) => [start.toFixed(3), end.toFixed(3), ...rest]);
  return [["start", "end", "label", "channel"], ...table].map((row) => row.slice(0, apart ? 4 : 3).join(",") + "\n").join("");
}
