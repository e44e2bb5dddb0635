"""A laughter experiment: read the data, run the model's stages, calibrate, test and report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig

from laughtorch.corpora.corpus import Corpus, Recording
from laughtorch.detector import Detector
from laughtorch.errors import InputError
from laughtorch.report.page import print_table
from laughtorch.timeline import LAUGHTER
from laughtorch.training.conditions import examine
from laughtorch.training.context import Context, digest
from laughtorch.training.loading import checked
from laughtorch.training.results import amounts_table, write_results_of
from laughtorch.training.split import classes_of, set_aside


def run(config: DictConfig, context: Context) -> None:
    """Leave the model, its figures and its report in `context.folder`."""
    model, leading = config.model, context.rank == 0
    detector = _detector(model, config.model_name).to(context.device)
    corpus = _built(config.data, "data")
    if not isinstance(corpus, Corpus):
        raise InputError(f"data={config.data_name}: holds no labelled audio to find laughter in")
    adapting = model.init is not None
    _check_classes(corpus, [LAUGHTER] if adapting else model.needs, adapting)
    if leading:
        print_table(amounts_table(corpus))
    training, aside = set_aside(corpus.train, model.set_aside, context.seed)
    later = checked([*corpus.test, *aside]) if leading else [*corpus.test, *aside]
    test, aside = later[: len(corpus.test)], later[len(corpus.test) :]
    labels = digest(repr((r.name, r.duration, r.labels, r.unscored)) for r in training)
    context = replace(
        context,
        fingerprint=context.fingerprint + labels,
        rooms=corpus.rooms,
        calibration=aside,
        adapting=adapting,
    )
    context.say(f"training on {context.device}; to resume, add hydra.run.dir={context.folder}")

    for name, stage in model.fit.items():
        if stage is not None:
            _run_stage(name, stage, detector, training, context)
    context.shared.clear()
    if aside or not adapting:
        if not aside:
            context.say("calibration: on the training data, since none could be set aside")
        _run_stage("calibration", model.calibration, detector, aside or training, context)
    else:
        context.say(f"calibration: kept from {model.init}, since no data could be set aside")
    if not leading:
        return

    context.keep_earlier_results()
    detector.save(context.folder / "model.safetensors")
    outcome = examine(detector, test, context)
    if not outcome.conditions:
        context.say("testing: skipped, for want of test recordings with the classes that it needs")
    write_results_of(config, corpus, detector, outcome, context)
    context.say(f"results are in {context.folder}")


def _run_stage(
    name: str, stage: DictConfig, detector: Detector, data: Sequence[Recording], context: Context
) -> None:
    _built(stage, name, _partial_=True)(detector, data, replace(context, stage=name))
    detector.eval()


def _built(node: DictConfig, name: str, **options: bool) -> Any:
    """Hydra's `instantiate`, with a setting that is refused as one line."""
    try:
        return instantiate(node, _convert_="all", **options)
    except InstantiationException as error:
        cause: BaseException = error
        while isinstance(cause, InstantiationException) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"{name}: {' '.join(str(cause).split())}") from error


def _detector(model: DictConfig, name: str) -> Detector:
    if model.init is None:
        return _built(model.detector, "model")
    detector = Detector.load(model.init)
    for part in ("emissions", "scorer"):
        wanted = (model.detector.get(part) or {}).get("_target_")
        found = type(getattr(detector, part, None)).__name__
        if wanted and wanted.rpartition(".")[2] != found:
            raise InputError(f"{model.init}: not a {name} model; set model= to the kind that it is")
    return detector


def _check_classes(corpus: Corpus, needs: Sequence[str], adapting: bool) -> None:
    present = classes_of(corpus.train)
    for name in needs:
        if name not in present:
            raise InputError(f"{corpus.description}: the training recordings have no {name}")
    if corpus.test and not adapting and LAUGHTER not in classes_of(corpus.test):
        raise InputError(f"{corpus.description}: the test recordings have no {LAUGHTER}")
