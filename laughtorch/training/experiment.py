"""A laughter experiment: read the data, run the model's stages, calibrate, test and report."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from omegaconf import DictConfig

from laughtorch.corpora.assembly import durations_of
from laughtorch.corpora.corpus import Corpus
from laughtorch.detector import Detector
from laughtorch.detector.batching import prefetch_audio
from laughtorch.errors import InputError
from laughtorch.evaluation.conditions import evaluate_conditions
from laughtorch.formats.model_file import RUN_MODEL
from laughtorch.recording import Recording, classes_of
from laughtorch.report.page import print_table
from laughtorch.timeline import LAUGHTER, OTHER, SILENCE, SPEECH
from laughtorch.training.building import build_corpus, build_detector, build_stage, check_kind
from laughtorch.training.calibration import mostly_unsure
from laughtorch.training.context import Context, digest
from laughtorch.training.cues import check_cues
from laughtorch.training.results import amounts_table, keep_earlier_results, write_results
from laughtorch.training.split import set_aside

KEPT = 4 * 3600.0  # seconds of test and calibration audio that stay in memory: 0.9 GB
ENOUGH_SPEECH = 60.0  # seconds, in recordings that are mostly unsure

Stage = Callable[[Detector, Sequence[Recording], Context], None]


def run(config: DictConfig, context: Context) -> float:
    """Leave the model, its figures and its report in `context.folder`.

    Returns the EER on whole meetings, or else in discrimination; NaN if nothing was tested.
    """
    model, leading = config.model, context.rank == 0
    detector = build_detector(model, config.model_name).to(context.device)
    wanted = {key: node for key, node in (model.fit or {}).items() if node}
    stages = {key: build_stage(node, f"model.fit.{key}") for key, node in wanted.items()}
    calibration = build_stage(model.calibration, "model.calibration")
    check_kind("model.refit", model.refit, bool)
    adapting = model.init is not None
    for node in wanted.values():
        if node.get("cues") and not adapting:  # its stage would refuse them only after the features
            check_cues(node.cues, detector.decoder.states)
    corpus = build_corpus(config, Corpus)
    classes = detector.decoder.classes if detector.can_detect else []
    added = [name for name in classes if name not in (LAUGHTER, SPEECH, SILENCE, OTHER)]
    _check_speech(corpus)
    _check_classes(corpus, [LAUGHTER] if adapting else [*(model.needs or ()), *added], adapting)
    if mostly_unsure(corpus.test):
        caveat = "most test time between laughs is unsure, so the figures miss false laughs"
        corpus = replace(corpus, description=f"{corpus.description}; {caveat}")
    if leading:
        print_table(amounts_table(corpus))
    training, aside = set_aside(corpus.train, model.set_aside, context.seed)
    if too_unsure := adapting and mostly_unsure(aside or training):
        training, aside = list(corpus.train), []
    later = _checked([*corpus.test, *aside]) if leading else [*corpus.test, *aside]
    test, aside = later[: len(corpus.test)], later[len(corpus.test) :]
    labels = digest(repr((r.name, r.duration, r.labels, r.unscored)) for r in corpus.train)
    context = replace(
        context,
        fingerprint=context.fingerprint + labels,
        set_aside=aside,
        rooms=corpus.rooms,
        adapting=adapting,
    )
    if corpus.account:
        context.say(corpus.account)
    context.say(f"training on {context.device}; to resume, add hydra.run.dir={context.folder}")

    _fit(stages, detector, training, context)
    # Calibration needs a model that has not heard the set-aside data. It waits until after the
    # refit, so that no rank waits for it and the training frames can be freed first.
    first_fit = detector
    if aside and model.refit:
        first_fit = copy.deepcopy(detector)
        _fit(stages, detector, corpus.train, replace(context, refitting=True))
    context.shared.clear()
    if aside or not adapting:
        if not aside:
            context.say("calibration: on the training data, since none could be set aside")
        _calibrate(calibration, first_fit, detector, aside or training, context)
    else:
        why = "most time between laughs is unsure" if too_unsure else "no data could be set aside"
        context.say(f"calibration: kept from {model.init}, since {why}")
    if not leading:
        return math.nan

    keep_earlier_results(context)
    detector.save(context.folder / RUN_MODEL)
    outcome = evaluate_conditions(detector, test)
    if not outcome.conditions:
        context.say("testing: skipped, for want of test recordings with the classes that it needs")
    write_results(config, corpus, detector, outcome, context)
    context.say(f"results are in {context.folder}")
    tested = outcome.conditions.get("meetings") or outcome.conditions.get("discrimination")
    return tested.figures["eer"] if tested else math.nan


def _fit(
    stages: Mapping[str, Stage],
    detector: Detector,
    recordings: Sequence[Recording],
    context: Context,
) -> None:
    """Run `stages` in order. In a refit, a Trainer takes no more steps than it did at first."""
    for name, stage in stages.items():
        own = replace(context, stage=name)
        if context.refitting:
            limit = {"max_steps": len(context.curves[name])} if name in context.curves else {}
            own = replace(own, stage=f"{name}_refit", trainer_options=own.trainer_options | limit)
        stage(detector, recordings, own)
        detector.eval()
        if not all(weight.isfinite().all() for weight in detector.state_dict().values()):
            raise InputError(f"model.fit.{name}: diverged, leaving weights that are not finite")


def _calibrate(
    stage: Stage,
    first_fit: Detector,
    final: Detector,
    recordings: Sequence[Recording],
    context: Context,
) -> None:
    """Calibrate `first_fit` on `recordings`, and give `final` the weights that this changed."""
    before = copy.deepcopy(first_fit.state_dict())
    stage(first_fit, recordings, replace(context, stage="calibration"))
    after = first_fit.state_dict()
    changed = {key: value for key, value in after.items() if not torch.equal(value, before[key])}
    final.load_state_dict(changed, strict=False)


def _checked(recordings: Sequence[Recording]) -> list[Recording]:
    """Read them now, so that damage shows before training. The first hours stay in memory."""
    result, room = [], KEPT
    for recording, audio in zip(recordings, prefetch_audio(recordings), strict=True):
        room -= recording.duration
        result.append(recording.with_samples(audio) if room >= 0 else recording)
    return result


def _check_speech(corpus: Corpus) -> None:
    """Refuse laughs that were only accepted and rejected: a model would take any voice for one."""
    speech, laughter = (sum(durations_of(corpus.train, label)) for label in (SPEECH, LAUGHTER))
    if speech < (needed := min(laughter, ENOUGH_SPEECH)) and mostly_unsure(corpus.train):
        cause = f"the training recordings have {int(speech)} s of checked speech"
        advice = f"in review, check at least {math.ceil(needed)} s of talk with N or D"
        raise InputError(f"{corpus.description}: {cause}, too little to tell from laughs; {advice}")


def _check_classes(corpus: Corpus, needs: Sequence[str], adapting: bool) -> None:
    present = classes_of(corpus.train)
    for name in needs:
        if name not in present:
            raise InputError(f"{corpus.description}: the training recordings have no {name}")
    if corpus.test and not adapting and LAUGHTER not in classes_of(corpus.test):
        raise InputError(f"{corpus.description}: the test recordings have no {LAUGHTER}")
