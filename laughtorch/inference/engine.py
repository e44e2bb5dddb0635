"""The one way from recordings to detections, for files, arrays, calibration and tests alike.

    recordings ─► blocks ─► distinct channels ─► Detector.step ─► decode ─► score ─► post_process

A long recording is stepped block by block as it is read. Clips wait for each other, and are
stepped as padded batches.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from threading import Event, Thread
from typing import NamedTuple

import numpy as np
import torch

from laughtorch.blocks import in_blocks, with_last
from laughtorch.detector import SHORTEST, Detector
from laughtorch.detector.batching import batched, padded, peek, prefetch, read_ahead, within_memory
from laughtorch.detector.emissions import Emissions
from laughtorch.errors import InputError
from laughtorch.inference.alignment import align
from laughtorch.inference.channels import Channel, distinct
from laughtorch.inference.devices import room_on
from laughtorch.inference.options import Options
from laughtorch.inference.postprocessing import post_process
from laughtorch.io.paths import size_of
from laughtorch.io.source import check_length
from laughtorch.recording import Detection, Recording, by_meeting
from laughtorch.timeline import Seconds, to_samples, to_seconds

MOST_WORKERS = 8
TASK_BYTES = 32 << 20  # of the recordings that one worker takes at a time
DECODED_AT_ONCE = 1 << 22  # log-likelihoods, unless they are one meeting's
# Samples, on a CPU and on a GPU.
BLOCK = to_samples(120), to_samples(600)  # of a long recording; a clip fits in one
BATCH = to_samples(60), to_samples(1200)  # of padded clips
POOL = to_samples(1000), to_samples(2400)  # of clips that wait to be sorted into batches

Outcome = Detection | InputError
Row = tuple[Recording, Channel]


class Reading(NamedTuple):
    """A recording as it turned out, with its distinct channels or why it has none."""

    recording: Recording
    channels: list[Channel]
    error: InputError | None = None


def detect_recordings(
    detector: Detector,
    recordings: Iterable[Recording],
    options: Options,
    progress: Callable[[float], object] = lambda done: None,
    trials: bool = False,
) -> Generator[Outcome, None, None]:
    """For each of `recordings` in order, what `detector` finds in it, or why it cannot be read.

    They are taken a few tasks ahead of the results, except that `options.meeting` takes them all,
    and in the order of `by_meeting`. `progress` is told each amount done, in the units of
    `size_of`. With `trials`, each recording's own trials are scored too.

    Workers share torch's threads, since small operations gain more from running side by side than
    from being split.
    """
    detector.require_emissions()
    # Once it has seen a large allocation freed, glibc stops handing memory back between blocks.
    np.empty(31 << 20, np.uint8)
    if options.threshold is None:
        options = replace(options, threshold=detector.threshold)
    engine = Engine(detector.for_inference(), options, progress, trials)
    meetings = by_meeting(recordings) if options.meeting else None
    tasks: Iterable[list[Recording]] = meetings or batched(recordings, size_of, TASK_BYTES)
    threads = torch.get_num_threads()
    first, tasks = peek(tasks, lambda task: 1, min(threads, MOST_WORKERS))
    workers = len(first)
    first.clear()  # so that their audio goes once it has been analysed
    if workers <= 1:
        yield from chain.from_iterable(map(engine.run, tasks))
        return
    share = {"initializer": _use_threads, "initargs": (threads // workers, threads)}
    with closing(prefetch(engine.run, tasks, workers, 4 * workers, engine.stop, **share)) as done:
        yield from chain.from_iterable(done)


@dataclass(frozen=True)
class Engine:
    """One call of `detect_recordings`, shared by its workers."""

    detector: Detector
    options: Options
    progress: Callable[[float], object]
    trials: bool
    stop: Event = field(default_factory=Event)

    def run(self, recordings: Sequence[Recording]) -> list[Outcome]:
        """The outcomes of one worker's task, which is one meeting if there are meetings."""
        outcomes: list[Outcome] = []
        limit = np.inf if self.options.meeting else self._size(POOL)
        with room_on(self.detector.device):
            for pool in batched(map(self.read, recordings), _samples, limit):
                self.decode([(item.recording, own) for item in pool for own in item.channels])
                outcomes += [
                    error or post_process(recording, channels, self.options, self.detector.hop)
                    for recording, channels, error in pool
                ]
        return outcomes

    def read(self, recording: Recording) -> Reading:
        """Read a recording to its end, stepping its distinct channels unless it is a clip."""
        size, channels, samples, share = self._size(BLOCK), list[Channel](), 0, 0.0
        try:
            # Up to four channels get blocks as long as one does; more share the memory.
            blocks = with_last(in_blocks(recording.blocks(), lambda n: 4 * size // max(n, 4)))
            (first, is_clip), stated = next(blocks), recording.duration
            if not is_clip and recording.media and np.isnan(stated):
                stated = recording.media.stated_duration
            with closing(read_ahead(blocks)) as rest:
                for block, last in chain([(first, is_clip)], () if is_clip else rest):
                    channels = distinct(channels, block)
                    before, samples = samples, samples + block.shape[1]
                    self._check(recording.name, to_seconds(samples), stated)
                    for channel in channels:
                        self.step(channel, block[channel.numbers[0]], before, last)
                    if not last and to_seconds(samples) < stated:
                        self.progress(size_of(recording) * (to_seconds(samples) / stated - share))
                        share = to_seconds(samples) / stated
        except InputError as error:
            # A new one, since the causes' tracebacks would keep the audio in memory.
            return Reading(recording, [], InputError(str(error), recording.name))
        finally:
            self.progress(size_of(recording) * (1 - share))
        duration, problems = to_seconds(samples), list(dict.fromkeys(recording.problems))
        found = replace(recording, duration=duration, channels=len(first), problems=problems)
        return Reading(found, channels)

    def step(self, channel: Channel, block: np.ndarray, before: int, last: bool) -> None:
        """Give a `channel` the (samples,) `block` after its first `before`, maybe the `last`."""
        channel.peak = max(channel.peak, block.max(initial=0), -block.min(initial=0))
        if not channel.audible:
            channel.audible = before + len(block) >= SHORTEST and bool(block.any())
            if not channel.audible:
                return
            for start in range(0, before, size := self._size(BLOCK)):  # the silence passed over
                self.step(channel, np.zeros(min(size, before - start), np.float32), start, False)
        if last and not before:
            channel.clip = block
            return

        def in_steps(size: int) -> None:
            state, steps = channel.state, channel.steps
            for part, final in with_last(torch.from_numpy(block)[None].split(size, dim=1)):
                emissions, state = self.detector.step(
                    part, state, last and final, meeting=self.options.meeting
                )
                steps += (emissions,)
            channel.state, channel.steps = None if last else state, steps

        within_memory(in_steps, len(block), SHORTEST)

    @torch.inference_mode()
    def decode(self, rows: Sequence[Row]) -> None:
        """Give the channel of each of `rows` its segments, and whatever else was asked for."""
        detector, options = self.detector, self.options
        limit = np.inf if options.meeting else DECODED_AT_ONCE
        recordings = list({id(recording): recording for recording, _ in rows}.values())
        for group in batched(self._emissions(rows), lambda p: p[1].log_likelihood.numel(), limit):
            rows = [row for rows, _ in group for row in rows]
            emissions = Emissions.stack([emissions for _, emissions in group])
            audio = [_audio(recording, channel) for recording, channel in rows]
            if self.trials:
                reference = [[trial.interval for trial in r.trials] for r, _ in rows]
                scored = detector.score(detector.decode(emissions, reference), audio)
                for (_, channel), segments in zip(rows, scored, strict=True):
                    channel.trials = segments
            emissions = detector.suppress_crosstalk(
                emissions, self._align(recordings, rows, emissions)
            )
            scored = detector.score(detector.decode(emissions), audio, options.threshold)
            for (_, channel), segments in zip(rows, scored, strict=True):
                channel.segments = segments
            if options.states:
                for (_, channel), states in zip(rows, detector.states(emissions), strict=True):
                    channel.states = states
            if options.probabilities:
                curves = detector.frame_probabilities(emissions).float().cpu().numpy()
                for (_, channel), curve, n in zip(
                    rows, curves, emissions.frames.tolist(), strict=True
                ):
                    channel.probabilities = curve[:n]

    def _align(
        self, recordings: Sequence[Recording], rows: Sequence[Row], emissions: Emissions
    ) -> list[dict[int, np.ndarray]] | None:
        """Place the channels of a meeting's `recordings`, in groups that hear each other."""
        if emissions.energy is None or len(recordings) < 2:
            return None
        hop, frames = self.detector.hop, emissions.frames.tolist()
        own = [[n for n, row in enumerate(rows) if row[0] is r] for r in recordings]
        heard = [[n for n in numbers if frames[n]] for numbers in own]
        energy = emissions.energy.cpu().numpy()
        energies = [energy[ns, : frames[ns[0]] if ns else 0] for ns in heard]
        groups: dict[int, dict[int, np.ndarray]] = {}
        placements = align([recording.name for recording in recordings], energies, hop)
        for numbers, placement in zip(own, placements, strict=True):
            for n in numbers:
                rows[n][1].placement = placement
                if frames[n]:
                    groups.setdefault(placement.group, {})[n] = placement.positions(frames[n], hop)
        return list(groups.values())

    def _emissions(self, rows: Sequence[Row]) -> Iterator[tuple[list[Row], Emissions]]:
        """Every row's emissions, in batches."""
        clips = [(row[1].clip, row) for row in rows if row[1].clip is not None]
        clips.sort(key=lambda clip: len(clip[0]))  # like lengths need little padding
        for batch in batched(clips, lambda clip: len(clip[0]), self._size(BATCH)):
            waveforms = padded([samples for samples, _ in batch])
            yield [row for _, row in batch], self.detector.observe(*waveforms, self.options.meeting)
        for recording, channel in rows:
            if channel.steps:
                emissions, channel.steps = Emissions.concatenate(channel.steps), ()
                yield [(recording, channel)], emissions
            elif not channel.audible:
                samples = [to_samples(recording.duration)]
                yield [(recording, channel)], self.detector.silence(samples, self.options.meeting)

    def _check(self, name: str, read: Seconds, stated: Seconds) -> None:
        if self.stop.is_set():
            raise CancelledError
        check_length(name, max(read, stated))

    def _size(self, sizes: tuple[int, int]) -> int:
        return sizes[self.detector.device.type != "cpu"]


def _audio(recording: Recording, channel: Channel) -> Recording:
    """A channel for a scorer that listens. A clip need not be decoded again."""
    if channel.clip is None:
        return recording.channel(channel.numbers[0])
    return Recording.from_samples(recording.name, channel.clip)


def _samples(reading: Reading) -> int:
    return 0 if reading.error else to_samples(reading.recording.duration) * len(reading.channels)


def _use_threads(own: int, default: int) -> None:
    """Give the calling thread `own` of torch's threads, and leave every other thread's as it is."""
    torch.get_num_threads()  # or the first operation would set this thread's from the default
    torch.set_num_threads(own)
    # That also changed the default for new threads, which only another thread can put back.
    (restoring := Thread(target=torch.set_num_threads, args=[default])).start()
    restoring.join()
