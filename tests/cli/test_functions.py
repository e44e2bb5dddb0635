"""Each command is a public function, with the same keywords, defaults and bytes."""

import inspect
import io
import pickle
import random
import re
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from threading import Barrier

import pytest

import laughtorch
from laughtorch.formats.detections import LABEL_FORMATS
from laughtorch.io import probing
from tests.cli.conftest import tree
from tests.io.films import film, steady
from tests.toy import FAINT, save, scene

SUBTITLES = Path(__file__).parents[2] / "examples/show.srt"
LAUGHS = [(1, 2), (2.4, 2.7), (5, 5.8, FAINT), (8, 9.5)]
FUNCTIONS = {
    "detect": "detect_batch",
    "highlights": "highlights",
    "transcribe": "transcribe",
    "cut": "cut",
    "evaluate": "evaluate",
    "compare": "compare",
    "review": "review_laughs",
    "stories": "find_stories",
    "export": "export",
}
TUNING = {"threshold": [0.3, 0.9], "min_gap": [0.5, 1.0], "min_duration": [0.5], "pad": [0.1, 0.25]}
FOUND = TUNING | {"channels": ["each"]}
MOMENTS = TUNING | {"top": [1, 2], "before": [0.0, 1.5], "after": [0.5], "transcript": ["a.srt"]}
# A command and its input, the output's name, fixed keywords, and keywords to draw from.
CASES = [
    *(("detect", "a.mp4", f"o{f.suffix}", {}, FOUND) for f in LABEL_FORMATS.values()),
    ("detect", "a.mp4", "o.csv", {"describe": True}, FOUND),
    ("detect", "a.mp4", "o.json", {"summary": True}, FOUND),
    ("detect", "a.mp4", "o.csv", {"all_segments": True}, FOUND),
    ("detect", "a.mp4", "o.csv", {"probabilities": True}, {}),
    ("detect", "a.mp4", "o.TextGrid", {"states": True}, FOUND),
    ("detect", "a.mp4", "o.srt", {"transcript": "a.srt"}, TUNING),
    ("detect", "b.wav", "o.json", {"labels": "b.csv"}, {}),
    *(("highlights", "a.mp4", f"o{end}", {}, MOMENTS) for end in ("/", ".csv", ".json", ".mp4")),
    *(("highlights", "a.mp4", f"o{end}", {}, MOMENTS) for end in (".opus", ".otio", ".html")),
    ("cut", "a.mp4", "o/", {}, FOUND),
    ("cut", "a.mp4", "o.mp4", {"mode": "remove"}, FOUND),
    ("cut", "a.mp4", "o.mkv", {"mode": "mute"}, FOUND),
    ("cut", "b.wav", "o.flac", {"duck": 9}, FOUND),
    ("evaluate", "b.wav", "o/", {}, TUNING | {"tolerance": [0.1]}),
    ("review", "b.wav", "o.html", {}, FOUND),
    ("stories", SUBTITLES, "o.json", {}, {"count": [2, 3]}),
]


@pytest.fixture
def inputs(command):
    film("a.mp4", steady(10), scene(10, LAUGHS, rate=48_000))
    save(Path("b.wav"), scene(10, LAUGHS, seed=1))
    Path("b.csv").write_text("start,end,label\n1.1,2,laughter\n6,7,laughter\n8,9,laughter\n")
    Path("a.srt").write_text("1\n00:00:03,000 --> 00:00:04,800\nSo I said no.\n")


def flags(keywords):
    for name, value in keywords.items():
        yield f"--{value if name == 'mode' else name.replace('_', '-')}"
        yield from [value] * (value is not True and name != "mode")


def taken(folder):
    """The files in `folder`, which is moved away so that the next route writes the same names."""
    files = {name: Path(folder, name).read_bytes() for name in tree(folder)}
    Path(folder).rename(f"{folder}.{len(list(Path().iterdir()))}")
    return files


def saved(name, source, output, keywords):
    """The other route: get the result first, and have it save itself."""
    if name == "detect":
        shown = {key: keywords.pop(key) for key in ("summary", "all_segments") if key in keywords}
        (found,) = laughtorch.detect_files(source, **keywords)
        pickle.loads(pickle.dumps(found)).save(output, **shown)
    else:
        getattr(laughtorch, FUNCTIONS[name])(source, **keywords).save(output)


@pytest.mark.parametrize("seed", range(len(CASES)), ids=[f"{c[0]}-{c[2]}" for c in CASES])
def test_a_function_writes_its_commands_bytes(command, capsys, inputs, toy_model, seed):
    name, source, output, keywords, choices = CASES[seed]
    draw, output = random.Random(seed), f"out/{output}"
    keywords = keywords | {k: draw.choice(v) for k, v in choices.items() if draw.random() < 0.5}
    if name != "stories" and "labels" not in keywords:
        keywords["model"] = str(toy_model)
    ran = command(name, source, "-o", output, *flags(keywords))
    assert ran.status == 0, ran.err
    assert (wanted := taken("out")) and all(wanted.values())
    getattr(laughtorch, FUNCTIONS[name])(source, output=output, **keywords)
    assert taken("out") == wanted
    if name in ("detect", "highlights", "stories"):
        saved(name, source, output, keywords)
        assert taken("out") == wanted
    assert capsys.readouterr() == ("", "")


def test_compare_writes_its_commands_bytes(command, inputs, toy_model):
    runs = [
        laughtorch.evaluate("b.wav", toy_model, output=f"runs/{n}", pad=n / 4) for n in range(2)
    ]
    assert command("compare", "runs", "-o", "out").status == 0
    wanted = taken("out")
    (comparison := laughtorch.compare("runs")).save("out")
    assert taken("out") == wanted and len(wanted) == 3
    figures = [run["meetings"]["f1"] for run in comparison.to_dict()["runs"]]
    assert figures == [run.figures["f1"] for run in runs]


def test_export_writes_its_commands_bytes(command, toy_model):
    pytest.importorskip("onnxscript")
    assert command("export", toy_model, "-o", "a.onnx").status == 0
    onnx = import_module("onnx")
    graphs = [onnx.load(path).graph for path in ("a.onnx", laughtorch.export(toy_model, "b.onnx"))]
    assert graphs[0] == graphs[1]


def test_threads_can_call_every_function_at_once(inputs, toy_model):
    model = laughtorch.Detector.load(toy_model)
    jobs = [
        lambda out: laughtorch.highlights("a.mp4", f"{out}/r.mp4", model=model, before=1),
        lambda out: laughtorch.highlights("a.mp4", f"{out}/p.png", model=model),
        lambda out: laughtorch.cut("a.mp4", f"{out}/m.mp4", mode="mute", model=model),
        lambda out: laughtorch.detect_batch("b.wav", f"{out}/d.csv", describe=True, model=model),
        lambda out: laughtorch.detect_batch("b.wav", f"{out}/d.TextGrid", model=model),
        lambda out: laughtorch.evaluate("b.wav", model, output=f"{out}/run"),
        lambda out: laughtorch.compare("run", f"{out}/compared"),
        lambda out: laughtorch.find_stories(SUBTITLES, count=3, output=f"{out}/s.csv"),
    ]
    laughtorch.evaluate("b.wav", model, output="run")
    together = Barrier(2, timeout=120)

    def work(out, wait=together.wait):
        for job in jobs:
            wait()
            job(out)
        return {n: Path(out, n).read_bytes() for n in tree(out)}

    alone = work("folder-0", lambda: None)
    with ThreadPoolExecutor(2) as pool:
        for files in pool.map(work, ["folder-1", "folder-2"]):
            assert [name for name in alone if files[name] != alone[name]] == []


def parser_of(name):
    import_module(f"laughtorch.cli.{name}").add_arguments(parser := ArgumentParser())
    return parser


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_keywords_are_its_commands_options(name):
    keywords = inspect.signature(getattr(laughtorch, FUNCTIONS[name])).parameters
    actions = [action for action in parser_of(name)._actions if action.dest not in ("help", "json")]
    assert {a.dest for a in actions} == set(keywords) - {"log", "verbose", "on_address"}
    for action in actions:
        if stated := re.search(r"\((?:default:? )?([\d.]+)\)$", action.help or ""):
            assert keywords[action.dest].default == float(stated[1])


def test_the_help_names_every_format():
    (action,) = (action for action in parser_of("detect")._actions if action.dest == "format")
    assert set(LABEL_FORMATS) <= set(re.findall(r"\w+", action.help))


def test_a_result_can_go_to_a_stream(detect, inputs, toy_model):
    (found,) = laughtorch.detect_files("b.wav", model=toy_model)
    found.save(text := io.StringIO(), format="rttm")
    assert text.getvalue() == detect("b.wav", "--format", "rttm").out != ""


def test_a_reel_probes_its_input_once(command, inputs, toy_model, monkeypatch):
    probed, probe = [], probing.probe
    monkeypatch.setattr(probing, "probe", lambda *given: probed.append(given[0]) or probe(*given))
    assert command("highlights", "a.mp4", "-o", "r.mp4", "--model", toy_model).status == 0
    assert probed == ["a.mp4"]


def test_results_keep_their_folders_tree_and_refuse_another_working_folder(
    inputs, toy_model, monkeypatch
):
    for name in ("m1", "m2"):
        Path("corpus", name).mkdir(parents=True)
        Path("corpus", name, "b.wav").write_bytes(Path("b.wav").read_bytes())
    for number, paths in enumerate(["corpus", "corpus/*/*.wav", sorted(Path().glob("*/*/*.wav"))]):
        for found in laughtorch.detect_files(paths, model=toy_model):
            found.save(f"out{number}/")
        assert tree(f"out{number}") == ["m1/b.csv", "m2/b.csv"]
    best = laughtorch.highlights("b.wav", labels=True)
    monkeypatch.chdir("corpus/m1")
    for result in (found, best):
        with pytest.raises(laughtorch.InputError, match="give absolute paths"):
            result.save("x.csv")


@pytest.mark.parametrize(
    "call",
    [
        lambda: laughtorch.highlights(b"RIFF"),
        lambda: laughtorch.highlights(io.BytesIO(b"RIFF")),
        lambda: laughtorch.cut(["b.wav"]),
        lambda: laughtorch.cut("b.wav", labels=[]),
        lambda: laughtorch.evaluate(["b.wav"]),
        lambda: next(laughtorch.detect_files([scene(1)], 16_000)),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(inputs, call):
    with pytest.raises(laughtorch.InputError, match="takes the name of a file|sample_rate"):
        call()
