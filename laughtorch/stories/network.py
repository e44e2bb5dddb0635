"""The scorer behind `model=story`: a few small networks over wide-context word features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from laughtorch.stories.features.context import context_features, voice_features
from laughtorch.stories.features.cues import WINDOWS, Cues, Vocabulary
from laughtorch.stories.features.voice import Contours
from laughtorch.transcripts import Transcript

# Training divides the weight of non-boundary words by this; scoring corrects the odds for it.
THINNING = 30.0
BLOCK = 4096  # words scored at a time


class StoryEnsemble(nn.Module):
    """`members` perceptrons from `features` inputs through `hidden` and `hidden // 2` units."""

    centre: Tensor
    scale: Tensor  # 1 / standard deviation; 0 for a feature that was constant in training
    flag: Tensor  # the value of a feature's missing indicator; 0 if that was constant in training

    def __init__(self, features: int, hidden: int, members: int) -> None:
        super().__init__()
        self.settings = {"features": features, "hidden": hidden, "members": members}
        for name in ("centre", "scale", "flag"):
            self.register_buffer(name, torch.zeros(features))
        shapes = [(2 * features, hidden), (hidden, hidden // 2), (hidden // 2, 1)]
        self.weights = nn.ParameterList(
            torch.empty(members, *shape).uniform_(-1, 1) * shape[0] ** -0.5 for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, shape[1]) for shape in shapes)

    def standardise_like(self, features: Tensor) -> None:
        """Set the centre and scale from training `features`, (cases, features)."""
        self.centre = features.nanmean(dim=0).nan_to_num()
        spread = (features - self.centre).square().nanmean(dim=0).sqrt()
        self.scale = torch.where(spread > 1e-6, 1 / spread, 0)
        missing = features.isnan()
        self.flag = 0.2 * (missing.any(dim=0) & ~missing.all(dim=0))

    def forward(self, features: Tensor, noise: Tensor | float = 0.0) -> Tensor:
        """Return the (members, cases) log odds of (members or 1, cases, features) `features`.

        Missing features are NaN. `noise` is added after standardisation.
        """
        standard = ((features - self.centre) * self.scale).nan_to_num().clamp(-5, 5) + noise
        state = torch.cat([standard, features.isnan() * self.flag], dim=-1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            state = (nn.functional.gelu(state) if layer else state) @ weight + bias
        return state[..., 0]


@dataclass(frozen=True)
class NetworkScorer:
    """A `WordScorer`: the ensemble's mean log odds over context, voice and cue features."""

    cues: Cues
    ensemble: StoryEnsemble
    uses_audio: bool

    def __call__(self, words: Transcript, voice: Contours | None) -> np.ndarray:
        """Return the (words,) probability that a story ends after each word."""
        parts = [context_features(words), voice_features(words, voice), self.cues(words)]
        blocks = zip(*(torch.from_numpy(part).split(BLOCK) for part in parts), strict=True)
        with torch.inference_mode():
            odds = torch.cat([self.ensemble(torch.cat(b, dim=1)[None]).mean(dim=0) for b in blocks])
            return torch.sigmoid(odds.double() - np.log(THINNING)).numpy()

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return a JSON description and arrays, from which `restore` rebuilds the scorer."""
        vocabulary = self.cues.vocabulary
        arrays = {name: value.numpy() for name, value in self.ensemble.state_dict().items()}
        description = {
            "ensemble": self.ensemble.settings,
            "terms": vocabulary.terms,
            "uses_audio": self.uses_audio,
        }
        return description, arrays | {"pairs": vocabulary.pairs, "cues": self.cues.weights}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> "NetworkScorer":
        """Rebuild a scorer from the `description` and `arrays` of `stored`."""
        cues = Cues(Vocabulary(description["terms"], arrays.pop("pairs")), arrays.pop("cues"))
        if cues.weights.shape != (len(WINDOWS), len(cues.vocabulary)):
            raise ValueError("its cue weights do not match its vocabulary")
        with torch.device("meta"):  # so that sizes in a damaged file allocate no memory
            ensemble = StoryEnsemble(**description["ensemble"])
        state = {name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()}
        ensemble.load_state_dict(state, assign=True)
        return cls(cues, ensemble, bool(description["uses_audio"]))
