"""A small network over the frames of a frozen encoder, as an emission model."""

from collections.abc import Sequence

from torch import Tensor, nn

from laughtorch.links import LayerCache, valid
from laughtorch.models.network import Block, Network, Pointwise


class EncoderHead(Network):
    """(batch, frames, `inputs`) to (batch, frames, `states`) log-posteriors.

    A projection to `width` channels is followed by residual `blocks`, given as for `TCN`.
    """

    def __init__(
        self,
        states: int,
        inputs: int,
        width: int,
        blocks: Sequence[Sequence[int]],
        dropout: float = 0.0,
    ) -> None:
        super().__init__(states=states, inputs=inputs, width=width, blocks=blocks, dropout=dropout)
        self.hide = nn.Dropout1d(dropout)  # the same channels throughout an item
        self.project = Pointwise(inputs, width)
        layers = [Block(width, dilation, ahead, dropout) for dilation, ahead in blocks]
        self.blocks = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, states)
        self.lookback = sum(block.before for block in layers)
        self.lookahead = sum(block.after for block in layers)

    def embed(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.project(self.hide(features.mT).mT)
        inside = valid(lengths, features.shape[1])
        for block in self.blocks:
            hidden = block(hidden, inside, LayerCache())
        return self.norm(hidden), lengths
