"""One batch: which recordings are left to do, doing them, and handing over the results in order."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice, starmap
from pathlib import Path
from typing import NamedTuple

from laughtorch.errors import InputError
from laughtorch.formats.manifest import Listed
from laughtorch.io.atomic import digest_of, fingerprint
from laughtorch.io.paths import Inputs, size_of
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.tasks.batch.journal import Journal
from laughtorch.tasks.batch.ranks import Ranks, join_ranks
from laughtorch.tasks.destination import Destination
from laughtorch.tasks.finder import Finder, Outcome
from laughtorch.tasks.ledger import content_digest
from laughtorch.tasks.outputs import UNFINISHED, InTheWay, Name, Plan

ONE_MEETING = "files in different folders are one meeting if you name them, as in DIR/*/*.wav"

Parts = Callable[[], Iterable[Sequence[Listed]]]  # afresh each time; one is in memory at once
Placed = tuple[int, Outcome]  # with the recording's place in its part


class Job(NamedTuple):
    places: list[int]  # in the part: of a meeting, or of one recording
    recalled: list[Detection] | None  # from the journal


@dataclass
class Batch:
    finder: Finder
    plan: Plan
    destination: Destination
    settings: str  # the key of all that shapes a result, except its audio
    resume: bool  # outputs that are ours are brought up to date
    journal: Journal | None = None
    amend: Callable[[Listed, Detection], Detection] | None = None  # before it is journalled

    @staticmethod
    def planned(
        finder: Finder,
        destination: Destination,
        inputs: Inputs,
        texts: Sequence[Path],
        manifest: Name | None,
        overwrite: bool,
        resume: bool,
        *settings: object,
    ) -> "Batch":
        """Prepare `finder` for `inputs`, and refuse a `destination` that is among what is read.

        `texts` are the transcripts, and `settings` whatever else shapes a result.
        """
        # The analyst's own ELAN file, which is to get the laughs, is not where they come from.
        merged = {p.resolve() for p in destination.paths if destination.merges and p.exists()}
        finder.prepare(inputs.recordings, merged)
        plan = Plan([*inputs.files, *texts, manifest, *finder.files], overwrite, finder.log)
        for path in destination.paths:
            plan.check_not_input(path)
        source = "labels"
        if not finder.labels:  # a model in memory may have changed, so it matches none
            source = content_digest(finder.files[0]) if finder.files else os.urandom(8).hex()
        shown = destination.format.suffix, destination.view, finder.reader.encoding
        key = digest_of(finder.options, shown, source, *map(fingerprint, texts), *settings)
        return Batch(finder, plan, destination, key, resume)

    def run(
        self, parts: Parts, count: int, as_line: Callable[[Listed, Outcome], str] | None
    ) -> None:
        """Write the results of `count` recordings: in the destination's format, or `as_line`s."""
        destination, plan, shared = self.destination, self.plan, self.destination.shared
        if isinstance(shared, Path):
            compared = map(self._keys, parts()) if self.resume and shared.exists() else ()
            key = reduce(digest_of, compared, UNFINISHED)
            if not plan.claim(shared, key, self.resume, destination.merges):
                return
        with join_ranks() as ranks, closing(self._results(parts, count, ranks)) as results:
            found = (outcome for _, outcome in results if isinstance(outcome, Detection))
            if shared is None:
                for own in found:
                    self._save(own)
            elif not as_line:
                destination.write(plan, shared, found)
            elif first := next(lines := starmap(as_line, results), None):
                plan.write(shared, chain([first], lines))
            if self.journal and not ranks.rank:
                self.journal.remove()

    def _save(self, found: Detection) -> None:
        if (path := self.destination.targets[found.file]) not in self.plan.keys:
            return  # only another microphone of its meeting was out of date
        if found.problems:
            self.plan.keys[path] = UNFINISHED
        try:
            self.destination.write(self.plan, path, [found])
        except InputError as error:
            if isinstance(error.__cause__, OSError):
                raise
            self.plan.log.problem(error)  # a file came in the way; the others can be written

    def _results(
        self, parts: Parts, count: int, ranks: Ranks
    ) -> Generator[tuple[Listed, Outcome], None, None]:
        """Yield what this rank is to write, and at the end settle the shared file's key."""
        log, path, whole, done = self.plan.log, self.destination.path, UNFINISHED, 0
        earlier = len(log.problems)
        for number, part in enumerate(parts()):
            if path and count > 1:
                folder = path if self.destination.targets else path.parent
                self.journal = Journal(
                    folder, digest_of(self.settings, path.name), ranks.rank, number
                )
            keys, done = self._keys(part), done + len(part)
            whole, task = (
                digest_of(whole, keys),
                f"rows to {done:,} of {count:,}" * (len(part) < count),
            )
            for place, found in self._part(part, keys, ranks, task):
                if isinstance(found, Detection):  # its recording was left behind with its rank
                    read = replace(
                        part[place].recording, duration=found.duration, problems=found.problems
                    )
                    found = replace(found, recording=read)
                yield part[place], found
        # torchrun stops every rank when one fails, so none may leave, or fail, before all are done.
        problems = list(chain(*ranks.gather(log.problems[earlier:], to_all=True)))
        log.problems[earlier:] = problems
        if ranks.rank:
            log.problems.clear()
        if path in self.plan.keys:
            self.plan.keys[path] = UNFINISHED if problems else whole

    def _part(
        self, part: Sequence[Listed], keys: Sequence[str], ranks: Ranks, task: str
    ) -> Iterator[Placed]:
        """Do this rank's share of `part`, and yield the outcomes in its order."""
        refused: list[InTheWay] = []
        jobs = list(self._jobs(part, keys, ranks, refused))
        for line in _in_the_way(chain(*ranks.gather(refused))):
            self.plan.log.problem(line)
        fresh = [part[place].recording for job in jobs if not job.recalled for place in job.places]
        with closing(self.finder.find(fresh, task, not ranks.rank)) as computed:
            results: Iterable[Placed] = self._outcomes(part, jobs, computed, keys)
            places = [place for job in jobs for place in job.places]
            if ranks.count > 1 and not self.destination.targets:  # rank 0 writes for all
                results = list(chain(*ranks.gather(list(results))))
                places = [place for place, _ in results]
            yield from _in_order(results, places)

    def _keys(self, part: Sequence[Listed]) -> list[str]:
        """Return each recording's key. In a meeting, a result depends on every microphone."""
        recordings, together = [listed.recording for listed in part], {}
        for unit in by_meeting(recordings) if self.finder.options.meeting else zip(recordings):
            labels = [getattr(self.finder.given.get(r.name), "segments", ()) for r in unit]
            key = digest_of(self.settings, [fingerprint(r.name) for r in unit], labels)
            together.update(dict.fromkeys(map(id, unit), key))
        return [digest_of(together[id(r)], r.name, text) for r, text, _ in part]

    def _jobs(
        self, part: Sequence[Listed], keys: Sequence[str], ranks: Ranks, refused: list[InTheWay]
    ) -> Iterator[Job]:
        """Yield what of this rank's share has a result to be written. Others may be `refused`."""
        targets, merges = self.destination.targets, self.destination.merges
        place_of = {id(listed.recording): place for place, listed in enumerate(part)}
        if self.finder.options.meeting:
            units = ranks.share(by_meeting(chain(*_by_file(part))))
        else:
            units = [[recording] for recording in chain(*ranks.share(list(_by_file(part))))]
        for unit in units:
            places, due = [place_of[id(recording)] for recording in unit], not targets
            recalled = self.journal.recall(keys[p] for p in places) if self.journal else None
            resume = self.resume or recalled is not None  # an interrupted command carries on
            for place, recording in zip(places, unit, strict=True) if targets else ():
                try:
                    due |= self.plan.claim(targets[recording.name], keys[place], resume, merges)
                except InTheWay as error:
                    refused.append(error)
            if due:
                yield Job(places, recalled)

    def _outcomes(
        self,
        part: Sequence[Listed],
        jobs: Sequence[Job],
        computed: Iterator[Outcome],
        keys: Sequence[str],
    ) -> Iterator[Placed]:
        """Yield the outcomes of `jobs`, fit to send to another rank, and journal the new ones."""
        log, options = self.plan.log, self.finder.options
        for places, recalled in jobs:
            for place, found in zip(places, recalled or islice(computed, len(places)), strict=True):
                if isinstance(found, InputError):
                    log.problem(found)
                    yield place, found
                    continue
                if (
                    options.meeting
                    and options.channels != "mix"
                    and len(places) == found.channels == 1
                ):
                    advice = "" if self.destination.view.manifest else f"; {ONE_MEETING}"
                    log.note(f"{found.file}: is its meeting's only microphone{advice}")
                if found.note:
                    log.note(found.note)
                if self.amend and not recalled:
                    found = self.amend(part[place], found)
                if self.journal and not recalled:
                    self.journal.record(keys[place], found)
                for problem in found.problems:
                    log.problem(problem)
                bare = Recording("", duration=found.duration, problems=found.problems)
                yield place, replace(found, recording=bare)


def _in_the_way(refused: Iterable[InTheWay]) -> Iterator[str]:
    """Yield a line for each kind of file in the way."""
    by_reason = defaultdict(list)
    for error in refused:
        by_reason[error.reason].append(error.path)
    mixed = any("overwrite" not in reason for reason in by_reason)
    for reason, paths in by_reason.items():
        if mixed and "resume" in reason:  # overwriting would take the user's own files too
            reason = "exists and was left alone; `resume=` replaces it if it is out of date"
        yield f"{paths[0]}{f' (and {len(paths) - 1} more)' * (len(paths) > 1)}: {reason}"


def _by_file(part: Sequence[Listed]) -> Iterator[list[Recording]]:
    """Yield `part` in runs that one pass through a file gives, and small enough to be shared."""
    files: dict[str, list[Listed]] = defaultdict(list)
    for listed in part:
        files[listed.recording.name].append(listed)
    for rows in files.values():
        excerpts = [row.recording for row in sorted(rows, key=lambda row: row.offset)]
        if not excerpts[1:]:
            yield excerpts
            continue
        from laughtorch.detector.batching import batched  # which imports torch
        from laughtorch.inference.engine import TASK_BYTES

        yield from batched(excerpts, size_of, TASK_BYTES / 4)


def _in_order(results: Iterable[Placed], places: Iterable[int]) -> Iterator[Placed]:
    """Yield `results`, which have these `places`, each as soon as those before it have come."""
    awaited, early = deque(sorted(places)), {}
    for place, found in results:
        early[place] = found
        while awaited and awaited[0] in early:
            yield awaited[0], early.pop(awaited.popleft())
