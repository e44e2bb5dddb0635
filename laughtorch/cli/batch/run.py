"""One run of `detect`: which files are left to do, doing them, and handing over the results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple

from laughtorch.cli import complain
from laughtorch.cli.batch.destination import UNFINISHED, Destination, describe_kept
from laughtorch.cli.batch.finders import Finder
from laughtorch.cli.batch.journal import Journal
from laughtorch.cli.batch.ranks import Ranks, join_ranks
from laughtorch.cli.options import listening
from laughtorch.errors import InputError
from laughtorch.inference.options import Options
from laughtorch.io.ledger import fingerprint, make_recipe
from laughtorch.io.paths import size_of
from laughtorch.recording import Detection, Recording, by_meeting

ONE_MEETING = "files in different folders are one meeting if you name them, as in DIR/*/*.wav"

Result = tuple[int, Detection | None]  # a recording's place in its part, and what is to be written


class Job(NamedTuple):
    places: list[int]  # in the part: of a meeting, or of one recording
    recalled: list[Detection] | None  # from the journal


@dataclass
class Batch:
    find: Finder
    options: Options
    destination: Destination
    settings: str  # the recipe of all that shapes a result, except its audio
    resume: bool  # outputs that are ours are brought up to date
    complaints: int = 0

    def run(self, parts: Callable[[], Iterable[Sequence[Recording]]], count: int) -> bool:
        """Returns whether each of `count` recordings was read whole and its result is there.

        `parts` gives them afresh each time. Only one part is in memory at once.
        """
        destination, journal = self.destination, None
        if (path := destination.path) and not destination.targets:
            compared = map(self._recipes, parts()) if self.resume and path.exists() else ()
            if not destination.claim(path, reduce(make_recipe, compared, UNFINISHED), self.resume):
                self._report(describe_kept(destination.kept, destination.merges))
                return not self.complaints
        with join_ranks() as ranks:
            whole, done = UNFINISHED, 0
            with destination.open() as write:
                for number, part in enumerate(parts()):
                    if path and count > 1:
                        folder = path if destination.targets else path.parent
                        name = make_recipe(self.settings, path.name)
                        journal = Journal(folder, name, ranks.rank, number)
                    recipes, done = self._recipes(part), done + len(part)
                    what = f"rows to {done:,} of {count:,}" if len(part) < count else ""
                    self._run_part(part, recipes, ranks, journal, write, what)
                    whole = make_recipe(whole, recipes)
            # torchrun stops every rank when one fails, so none may leave before all are done.
            complaints = sum(ranks.gather(self.complaints, to_all=True))
            if not ranks.rank and not complaints:
                destination.finish(whole)
            if not ranks.rank and journal:
                journal.remove()
            return complaints == 0 or ranks.rank > 0

    def _run_part(
        self,
        part: Sequence[Recording],
        recipes: Sequence[str],
        ranks: Ranks,
        journal: Journal | None,
        write: Callable[[Detection], None],
        what: str,
    ) -> None:
        """Do this rank's share of `part`, and `write` in its order. `what` names it to the user."""
        jobs = list(self._jobs(part, recipes, ranks, journal))
        kept = list(chain(*ranks.gather(self.destination.kept)))
        self._report(describe_kept(kept, self.destination.merges))
        fresh = [part[place] for job in jobs if not job.recalled for place in job.places]
        with (
            listening(fresh, not ranks.rank, what) as advance,
            closing(self.find(fresh, advance)) as computed,
        ):
            results: Iterable[Result] = self._results(jobs, computed, recipes, journal)
            places = [place for job in jobs for place in job.places]
            if ranks.count > 1 and not self.destination.targets:  # rank 0 writes for all
                results = list(chain(*ranks.gather(list(results))))
                places = [place for place, _ in results]
            for place, found in _in_order(results, places):
                if found:
                    read = replace(part[place], duration=found.duration, problems=found.problems)
                    self._write(write, replace(found, recording=read))

    def _recipes(self, part: Sequence[Recording]) -> list[str]:
        """Each recording's recipe. In a meeting, a result depends on every microphone."""
        recipes = {}
        for unit in by_meeting(part) if self.options.meeting else ([r] for r in part):
            together = make_recipe(self.settings, [(fingerprint(r.name), r.labels) for r in unit])
            recipes.update({id(r): make_recipe(together, r.name, r.row) for r in unit})
        return [recipes[id(recording)] for recording in part]

    def _jobs(
        self,
        part: Sequence[Recording],
        recipes: Sequence[str],
        ranks: Ranks,
        journal: Journal | None,
    ) -> Iterator[Job]:
        """What of this rank's share of `part` has a result to be written."""
        targets, claim = self.destination.targets, self.destination.claim
        place_of = {id(recording): place for place, recording in enumerate(part)}
        if self.options.meeting:
            units = ranks.share(by_meeting(chain(*_by_file(part))))
        else:
            units = [[recording] for recording in chain(*ranks.share(list(_by_file(part))))]
        for unit in units:
            places = [place_of[id(recording)] for recording in unit]
            recalled = journal.recall(recipes[place] for place in places) if journal else None
            resume = self.resume or recalled is not None  # an interrupted command carries on
            due = [not targets or claim(targets[part[p].name], recipes[p], resume) for p in places]
            if any(due):
                yield Job(places, recalled)

    def _results(
        self,
        jobs: Sequence[Job],
        computed: Iterator[Detection | InputError],
        recipes: Sequence[str],
        journal: Journal | None,
    ) -> Iterator[Result]:
        """The results of `jobs`, fit to be sent to another rank. New ones go in the `journal`."""
        meeting = self.options.meeting and self.options.channels != "mix"
        for places, recalled in jobs:
            for place, found in zip(places, recalled or islice(computed, len(places)), strict=True):
                if isinstance(found, InputError):
                    self._report([found])
                    failure = Detection(Recording("", problems=[str(found)]), [], channels=0)
                    yield place, failure if self.destination.form.by_line else None
                    continue
                if meeting and len(places) == found.channels == 1:
                    advice = "" if self.destination.form.by_line else f"; {ONE_MEETING}"
                    complain(f"{found.file}: is its meeting's only microphone{advice}")
                if found.note:
                    complain(found.note)
                if journal and not recalled:
                    journal.record(recipes[place], found)
                self._report(dict.fromkeys(found.problems))
                bare = Recording("", duration=found.duration, problems=found.problems)
                yield place, replace(found, recording=bare)

    def _write(self, write: Callable[[Detection], None], found: Detection) -> None:
        try:
            write(found)
        except InputError as error:
            if not self.destination.targets or isinstance(error.__cause__, OSError):
                raise
            self._report([error])  # a file came in the way; the others can be written

    def _report(self, problems: Iterable[object]) -> None:
        for problem in problems:
            self.complaints += 1
            complain(problem)


def _by_file(part: Sequence[Recording]) -> Iterator[list[Recording]]:
    """`part` in runs that one pass through a file can give, and that are small enough to share."""
    files: dict[str, list[Recording]] = {}
    for recording in part:
        files.setdefault(recording.name, []).append(recording)
    for excerpts in files.values():
        if not excerpts[1:]:
            yield excerpts
            continue
        from laughtorch.detector.batching import batched  # which imports torch
        from laughtorch.inference.engine import TASK_BYTES

        excerpts.sort(key=lambda recording: recording.excerpt or (0.0, 0.0))
        yield from batched(excerpts, size_of, TASK_BYTES / 4)


def _in_order(results: Iterable[Result], places: Iterable[int]) -> Iterator[Result]:
    """`results`, which have these `places`, each as soon as those before it have come."""
    awaited, early = deque(sorted(places)), {}
    for place, found in results:
        early[place] = found
        while awaited and awaited[0] in early:
            yield awaited[0], early.pop(awaited.popleft())
