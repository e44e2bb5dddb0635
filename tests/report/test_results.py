import re
from statistics import NormalDist

import pytest

from laughtorch import Segment
from laughtorch.evaluation.runs import Settings
from laughtorch.metrics.evaluation import evaluate, evaluate_trials
from laughtorch.recording import Detection, Recording
from laughtorch.report.page import Table, print_table
from laughtorch.report.plots import compared_det_plot, convergence_plot, det_plot
from laughtorch.report.results import write_report

MARKUP = "<script>alert(1)</script> $\\frac$ [/b]"


def test_the_report_stands_alone_and_shows_the_worst_errors(tmp_path):
    reference = [Segment(10, 12, "laughter"), Segment(70, 75, "other")]
    decoded = [Segment(10, 10.5, "laughter", 0.9, 2), Segment(71, 74, "laughter", 0.75, 1)]
    channel = Detection(Recording(MARKUP, duration=100, labels=reference), decoded)
    conditions = {MARKUP: evaluate([reference], [decoded], [[(0, 100)]], replicates=20)}
    table = Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)
    objectives = {MARKUP: ([1, 2], "loss", "step")}
    write_report(
        tmp_path,
        MARKUP,
        MARKUP,
        conditions,
        [table],
        objectives,
        [channel],
        settings=Settings({MARKUP: MARKUP}, [MARKUP]),
    )
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:", "data:"]
    cells = " ".join(re.findall(r"<td>(.*?)</td>", page))
    assert "1:11.0 3.00 other laughter 0.75" in cells and "0:10.5 1.50 laughter" in cells
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_of_nothing(tmp_path):
    empty = Detection(Recording("a", duration=0), [])
    write_report(tmp_path, "", "", {"meetings": evaluate([[]], [[]], [[]])}, channels=[empty])
    assert "nan" not in re.findall(r"<td>(.*?)</td>", (tmp_path / "report.html").read_text())


def test_the_eer_is_marked_on_normal_deviate_axes():
    result = evaluate_trials([0, 0, 0, 1, 0, 1, 1, 1], range(8), replicates=0)
    _, dot, _ = det_plot({"trials": result.curve}).axes[0].lines
    assert dot.get_xydata()[0] == pytest.approx([NormalDist().inv_cdf(0.25)] * 2)


def test_an_eer_of_zero_is_said_in_place_of_its_curve(tmp_path):
    good, poor = (evaluate_trials(y, range(4), replicates=0) for y in ([0, 0, 1, 1], [0, 1, 0, 1]))
    for conditions, said, pictures in [
        ({"a": good}, "The EER is 0.0%, so", 0),
        ({"a": good, "b": poor}, "The EER is 0.0% for a, so", 1),
    ]:
        write_report(tmp_path, "", "", conditions)
        page = (tmp_path / "report.html").read_text()
        assert f"</h2>\n<p>{said}" in page and page.count("<img") == pictures
        (note,) = det_plot({name: c.curve for name, c in conditions.items()}).axes[0].texts
        assert note.get_text().startswith(said)


def test_a_system_keeps_its_colour_in_every_panel():
    rates = evaluate_trials([0, 1, 0, 1], range(4), replicates=0).curve.rates, 0.5
    figure = compared_det_plot({"x": {"a": rates, "_b": rates}, "y": {"_b": rates}}, ["a", "_b"])
    (a, _, b, *_), (alone, *_) = (axes.lines for axes in figure.axes)
    assert a.get_color() != b.get_color() == alone.get_color()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["a", "_b"]


def test_the_convergence_plot_says_what_its_axes_are():
    (axes,) = convergence_plot("mmi", ([2, 1], "loss", "step")).axes
    assert (axes.get_title(), axes.get_ylabel(), axes.get_xlabel()) == ("mmi", "loss", "step")


def test_brackets_in_a_printed_table_are_text(capsys):
    print_table(Table("title", ["a"], [[MARKUP]]))
    assert MARKUP in capsys.readouterr().out
