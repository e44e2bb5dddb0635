"""A detector as one ONNX graph, from samples to frame probabilities.

torch traces the detector's own modules. Around them go two ONNX loops, over a batch's rows and over
blocks of time, so that the memory needed does not grow with the input.
"""

import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr

import numpy as np
import onnx
import torch
from onnx import inliner, parser
from onnx.reference import ReferenceEvaluator
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn

from laughtorch.detector import SHORTEST, Detector
from laughtorch.detector.emissions import Emissions
from laughtorch.detector.segmentation import SLIVER
from laughtorch.errors import InputError
from laughtorch.links import Chain, full_lengths
from laughtorch.models.fusion import Fusion
from laughtorch.models.scorer import RatioScorer
from laughtorch.timeline import SAMPLE_RATE, frame_count, to_frames, to_samples, to_seconds

OPSET = 18
TOLERANCE = 1e-3  # of a probability
BLOCK = to_samples(30)  # at the least; short rows are taken as many at a time as fit in it
BLOCK_TO_CONTEXT = 8  # a block is this many times as long as the context that is computed twice
ENDLESS = 1 << 40  # samples: the context of a link that needs the whole channel

HEADER = f'<domain: "laughtorch", opset_import: ["": {OPSET}, "laughtorch": 1]>'
# There is one output, whatever `by_state` asks for, since programs unpack what `run(None)` gives.
MODEL = """
<ir_version: 8, opset_import: ["": {opset}, "laughtorch": 1], producer_name: "laughtorch">
laughter (float[batch, length] samples, optional(bool) by_state)
=> (float[rows, frames] probability)
<int64[1] budget = {{{budget}}}, int64[1] block = {{{block}}}, int64[1] least = {{1}}> {{
    width = Shape <start = 1> (samples)
    fitting = Div (budget, width)
    at_once = Max (fitting, least)
    sizes = Concat <axis = 0> (at_once, block)
    empty = Shape <start = 2> (samples)
    log_likelihood = laughtorch.by_rows (samples, sizes, empty, empty)
    given = OptionalHasElement (by_state)
    wanted = If (given) <
        then_branch = stated () => (bool flag) {{ flag = OptionalGetElement (by_state) }},
        else_branch = absent () => (bool no) {{ no = Constant <value = bool {{0}}> () }}>
    probability = If (wanted) <
        then_branch = states () => (float[?, ?] each) {{
            shares = Softmax <axis = 2> (log_likelihood)
            by_row = Transpose <perm = [0, 2, 1]> (shares)
            each = Flatten <axis = 2> (by_row) }},
        else_branch = laughing () => (float[?, ?] one) {{
            one = laughtorch.probabilities (samples, log_likelihood) }}>
}}"""
PIECE = """
piece (whole, sizes, lows, highs) => (log_likelihood) {
    samples = Slice (whole, lows, highs)
    log_likelihood = laughtorch.emissions (samples)
}"""
# Calls `inner` for `sizes[axis]` steps at a time, with the context `before` and `after` them, and
# joins the outputs that belong to those steps: one for every `stride`. It only adds the steps'
# bounds to `lows` and `highs`, since slicing a row out of `whole` would copy all of it.
LOOP = """
{name} (whole, sizes, lows, highs) => (joined) {{
    axis = Constant <value_ints = [{axis}]> ()
    before = Constant <value_ints = [{before}]> ()
    after = Constant <value_ints = [{after}]> ()
    stride = Constant <value_ints = [{stride}]> ()
    one = Constant <value_ints = [1]> ()
    shape = Shape (whole)
    steps = Gather (shape, axis)
    size = Gather (sizes, axis)
    last = Sub (steps, one)
    full = Div (last, size)
    counts = Add (full, one)
    count = Squeeze (counts)
    always = Constant <value = bool {{1}}> ()
    none = SequenceEmpty ()
    pieces = Loop (count, always, none) <body = body
        (int64 turn, bool going, seq(float[?, ?, ?]) done)
        => (bool still, seq(float[?, ?, ?]) more) {{
        start = Mul (turn, size)
        end = Add (start, size)
        context = Min (start, before)
        low = Sub (start, context)
        high = Add (end, after)
        all_lows = Concat <axis = 0> (lows, low)
        all_highs = Concat <axis = 0> (highs, high)
        output = laughtorch.{inner} (whole, sizes, all_lows, all_highs)
        first = Div (context, stride)
        reach = Sub (end, low)
        beyond = Div (reach, stride)
        own = Slice (output, first, beyond, axis)
        more = SequenceInsert (done, own)
        still = Identity (going)
    }}>
    joined = ConcatFromSequence <axis = {axis}> (pieces)
}}"""


def to_onnx(detector: Detector) -> onnx.ModelProto:
    """Export `detector`, and refuse a graph that disagrees with it. See docs/export.md."""
    detector.require_emissions()
    detector, scorer = detector.for_inference(torch.device("cpu")), type(detector.scorer)
    if scorer not in (RatioScorer, Fusion):  # the second only corrects segments' scores
        raise InputError(f"its scorer, {scorer.__name__}, listens to the audio, and no graph can")

    def emissions(samples: Tensor) -> Tensor:
        return detector(samples)[0]

    def probabilities(samples: Tensor, log_likelihood: Tensor) -> Tensor:
        lengths = full_lengths(samples)
        found = Emissions(log_likelihood, full_lengths(log_likelihood), lengths)
        audible = (lengths >= SHORTEST) & ((samples.amax(dim=1) > 0) | (samples.amin(dim=1) < 0))
        return detector.frame_probabilities(found).float() * audible[:, None]

    chain = Chain([detector.features, detector.emissions])
    before = frame_count(min(chain.lookback, ENDLESS), chain.period) * chain.period
    after = min(chain.lookahead, ENDLESS)
    block = frame_count(max(BLOCK, BLOCK_TO_CONTEXT * (before + after)), chain.period)
    block *= chain.period
    in_time = {"before": before, "after": after, "stride": chain.stride}
    texts = [
        PIECE,
        LOOP.format(name="by_blocks", inner="piece", axis=1, **in_time),
        LOOP.format(name="by_rows", inner="by_blocks", axis=0, before=0, after=0, stride=1),
    ]
    model = parser.parse_model(MODEL.format(opset=OPSET, budget=BLOCK, block=block))
    example = _noise(3, 40 * detector.hop + 7)
    with torch.no_grad():
        model.functions.append(_traced(emissions, detector, example))
        model.functions.append(_traced(probabilities, detector, example, emissions(example)))
    model.functions.extend(parser.parse_function(HEADER + text) for text in texts)
    model = inliner.inline_local_functions(model)
    del model.opset_import[1:]
    facts: dict[str, object] = {
        "sample_rate": SAMPLE_RATE,
        "hop": to_seconds(detector.hop),
        "threshold": round(detector.threshold, 6),
    }
    if chain.lookback < ENDLESS:
        facts |= {"before": before, "after": after, "period": chain.period}
    if scorer is RatioScorer and len(detector.decoder.states) == len(detector.decoder.classes):
        facts["decoder"] = _decoder_json(detector)
    onnx.helper.set_model_props(model, {name: str(value) for name, value in facts.items()})
    _check(model, detector)
    return model


def _decoder_json(detector: Detector) -> str:
    """Describe how `detector` decodes and scores segments, if each of its classes is one state."""
    initial, transitions = detector.decoder._biased_scores()
    facts = {
        "classes": detector.decoder.classes,
        "initial": initial.tolist(),
        "transitions": transitions.tolist(),
        "doubts": list(detector.doubts),
        "sliver": to_frames(SLIVER, detector.hop),
        "slope": float(detector.scorer.slope),
        "offset": float(detector.scorer.offset),
    }
    return json.dumps(facts)


class _Traceable(nn.Module):
    """A `function` of a `detector`, as the module that `torch.export` needs."""

    def __init__(self, function: Callable[..., Tensor], detector: Detector) -> None:
        super().__init__()
        self.function, self.detector = function, detector

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return self.function(*inputs)


def _traced(
    function: Callable[..., Tensor], detector: Detector, *examples: Tensor
) -> onnx.FunctionProto:
    """Trace `function` of tensors like `examples`, whose first two axes may have any size."""
    free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    try:
        with _quietly():
            shapes = ((free,) * len(examples),)
            module = _Traceable(function, detector).eval()
            program = torch.export.export(module, (examples,), dynamic_shapes=shapes)
            # The full optimiser takes `x + 1e-20` for `x`, and digital silence would then give NaN.
            converted = torch.onnx.export(
                program, opset_version=OPSET, optimize=False, verbose=False
            )
            assert converted is not None
            ClearMetadataAndDocStringPass()(converted.model)  # stack traces, with local paths
            optimizer.fold_constants(converted.model, onnx_shape_inference=True)
            optimizer.remove_unused_nodes(converted.model)
    except Exception as error:  # a link may hold any Python, and the tracer fails in many ways
        links = ", ".join(_names(detector.features, detector.emissions))
        raise InputError(f"torch cannot trace its links ({links}) for any length") from error
    graph = converted.model_proto.graph
    # A function has no initialisers, so the weights become constants.
    nodes = [onnx.helper.make_node("Constant", [], [w.name], value=w) for w in graph.initializer]
    nodes += graph.node
    inputs, outputs = ([value.name for value in side] for side in (graph.input, graph.output))
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    return onnx.helper.make_function(
        "laughtorch", function.__name__, inputs, outputs, nodes, opsets
    )


def _names(*links: nn.Module) -> Iterator[str]:
    for link in links:
        yield from _names(*link.links) if isinstance(link, Chain) else [type(link).__name__]


def _check(model: onnx.ModelProto, detector: Detector) -> None:
    """Try another length than the traced one, since a trace keeps only one side of any `if`."""
    samples = _noise(1, max(SHORTEST, 21 * detector.hop) + 1)
    samples[:, : 5 * detector.hop] = 0
    expected = detector.frame_probabilities(detector.observe(samples)).numpy()
    inputs = {"samples": samples.numpy(), "by_state": np.array(False)}
    with _quietly():
        (found,) = np.asarray(ReferenceEvaluator(model).run(None, inputs))
    if found.shape != expected.shape or not np.abs(found - expected).max() <= TOLERANCE:
        raise InputError("its graph does not give the model's own probabilities")


def _noise(batch: int, samples: int) -> Tensor:
    return 0.1 * torch.randn(batch, samples, generator=torch.Generator().manual_seed(0))


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the warnings, logs and stderr in which the exporter talks of its internals."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
