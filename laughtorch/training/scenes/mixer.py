"""Numbered batches of scenes: the same number always gives the same batch."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from laughtorch.errors import InputError
from laughtorch.hmm.mmi import UNLABELLED
from laughtorch.links import full_precision
from laughtorch.recording import Recording
from laughtorch.timeline import LAUGHTER, Segment, to_frames, to_seconds
from laughtorch.training.scenes.bank import CLASSES, HOP, Bank
from laughtorch.training.scenes.channel import record, room_table
from laughtorch.training.scenes.plan import ScenePlan, plan_scenes
from laughtorch.training.scenes.render import render_voices
from laughtorch.training.scenes.talkers import Mix

PLANNERS = 4  # processes that keep a GPU supplied with plans


class Mixer:
    """Mixes scenes of `seconds` on `device`, from labelled `recordings` and `rooms` responses.

    `seed` fixes every batch, `emphasis` is as for `Bank`, and `odds` are the fields of `Mix`.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        seed: int,
        rooms: Sequence[np.ndarray] = (),
        device: torch.device | str = "cpu",
        seconds: float = 10.0,
        emphasis: Mapping[str, float] | None = None,
        **odds: float,
    ) -> None:
        if unknown := set(odds) - set(vars(Mix())):
            raise InputError(f"mixer.{min(unknown)}: is none of {', '.join(vars(Mix()))}")
        self.bank = Bank(recordings, seed, emphasis=emphasis)
        if not self.bank.sounds[LAUGHTER]:
            raise InputError("data: no audible laugh of 0.1 s or more to mix scenes from")
        self.mix, self.frames, self.seed = Mix(**odds), to_frames(seconds, HOP), seed
        self.samples = torch.from_numpy(self.bank.samples).to(device)
        self.rooms = room_table(rooms).to(device)

    def plans(self, numbers: Iterable[int], scenes: int) -> Iterable[tuple[int, ScenePlan]]:
        """Yield a seed and a plan of `scenes` scenes for each of the batch `numbers`."""
        plan = partial(_plan, self.bank, self.mix, scenes, self.frames, self.seed)
        workers = min(PLANNERS, os.cpu_count() or 1) if self.samples.is_cuda else 0
        every: Any = range(1 << 40)
        return DataLoader(every, None, sampler=numbers, collate_fn=plan, num_workers=workers)

    @full_precision
    def render(self, seed: int, plan: ScenePlan) -> tuple[Tensor, Tensor, Tensor]:
        """Render a `plan` as (scenes, samples) waveforms, lengths and (scenes, frames) targets.

        This gives torch the `seed`, so the rest of a training step depends on the batch alone.
        """
        torch.manual_seed(seed)
        noise, lengths, targets = (
            torch.as_tensor(part, device=self.samples.device)
            for part in (plan.noise, plan.lengths, plan.targets)
        )
        voices = render_voices(plan, self.samples)
        return record(*voices, noise, self.rooms, self.mix.channel), lengths * HOP, targets

    def recordings(self, seed: int, plan: ScenePlan) -> Iterator[Recording]:
        """Yield the scenes of `render(seed, plan)`, each as a labelled recording."""
        waveforms, lengths, targets = (part.cpu() for part in self.render(seed, plan))
        for samples, length, row in zip(waveforms, lengths.tolist(), targets.tolist(), strict=True):
            labels, unscored, end = [], [], 0.0
            for target, run in groupby(row[: length // HOP]):
                start, end = end, end + to_seconds(HOP * len(list(run)))
                if target == UNLABELLED:
                    unscored.append((start, end))
                else:
                    labels.append(Segment(start, end, CLASSES[target]))
            audio = samples[:length].numpy()
            yield Recording.from_samples("scene", audio, labels=labels, unscored=unscored)


def _plan(
    bank: Bank, mix: Mix, scenes: int, frames: int, seed: int, number: int
) -> tuple[int, ScenePlan]:
    batch_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    return batch_seed, plan_scenes(bank, mix, scenes, frames, batch_seed)
