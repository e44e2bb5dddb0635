import csv
import json

import av
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from laughtorch.errors import InputError
from laughtorch.stories.chapters import CHAPTER_FORMATS, Story, format_of, youtube_accepts
from laughtorch.stories.corpora.marks import read_marks
from tests.properties import SEEDED
from tests.transcripts.test_tools import CASES

STORIES = [
    Story(2.5, 75.9, 1.0, "=SUM(A1), she said"),
    Story(75.9, 3725.25, 0.6, "a=b; #1 at 10:30 <c\\d>"),
    Story(3725.25, 4000.0, 0.4, "美国之音\\"),
]


def test_csv_keeps_text_as_text():
    rows = list(csv.reader(CHAPTER_FORMATS["csv"].render(STORIES).splitlines()))
    assert rows[:2] == [
        ["start", "end", "score", "text"],
        ["2.5", "75.9", "1.0", "'=SUM(A1), she said"],
    ]


def test_youtube_lines_start_at_zero_and_hold_one_time_each():
    assert CHAPTER_FORMATS["youtube"].render(STORIES).splitlines() == [
        "0:00 =SUM(A1), she said",
        "1:15 a=b; #1 at 10.30 c\\d",
        "1:02:05 美国之音\\",
    ]
    assert youtube_accepts(STORIES) and not youtube_accepts(STORIES[:2])


def test_podcast_chapters():
    document = json.loads(CHAPTER_FORMATS["podcast"].render(STORIES))
    assert document["version"] == "1.2.0"
    assert [chapter["startTime"] for chapter in document["chapters"]] == [0, 75.9, 3725.25]


@pytest.mark.parametrize("stories", [STORIES, []])
def test_ffmpeg_reads_its_metadata_back(tmp_path, stories):
    (path := tmp_path / "a.ffmeta").write_text(CHAPTER_FORMATS["ffmpeg"].render(stories), "utf-8")
    with av.open(str(path), format="ffmetadata") as container:
        chapters = container.chapters()
    found = [(float(c["end"] * c["time_base"]), c["metadata"]["title"]) for c in chapters]
    assert found == [(story.end, story.text.rstrip("\\")) for story in stories]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("a.csv", [2.5, 75.9, 3725.25]),
        ("a.json", [2.5, 75.9, 3725.25]),
        ("a.chapters.json", [0, 75.9, 3725.25]),
        ("a.txt", [0, 75, 3725]),
    ],
)
def test_what_is_written_can_be_trained_on(tmp_path, name, times):
    (path := tmp_path / name).write_text(CHAPTER_FORMATS[format_of(path)].render(STORIES), "utf-8")
    assert read_marks(path) == times


@pytest.mark.parametrize(
    "text",
    [
        "90.5\n12\n",
        "\ufeff12\r\n\r\n90,5\r\n",
        "Chapters:\n(0:12) - Intro, part one\n[01:30.5] 2 more things\n",
        "Episode 4\nTitle;Start (s)\nIntro;12\n;\nNews;90,5\n",
        "time\n0:12\n1:30.5\n",
        "12,Intro\n90.5,News\n",
        "12,90.5,Intro\n90.5,100,News\n",
        "12,20\n90.5,100\n",
        "12\t12\tIntro\n90.5\t90.5\tNews\n",
    ],
)
def test_marks_as_people_type_them(tmp_path, text):
    (path := tmp_path / "a.txt").write_bytes(text.encode())
    assert read_marks(path) == [12, 90.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Intro\nNews\n"),
        ("a.txt", "0:12 a\nsoon b\n"),
        ("a.txt", "0:72 a\n"),
        ("a.txt", "Intro 0:00\n1:30 News\n"),
        ("a.json", "[{}]"),
    ],
)
def test_marks_without_times_are_refused(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        read_marks(path)


def test_a_story_without_a_start_is_not_dropped(tmp_path):
    (tmp_path / "a.csv").write_text("start,title\n0,Intro\n,News\n90,Sport\n")
    with pytest.raises(InputError, match="a.csv: line 3: the story has no start"):
        read_marks(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "times"), [("silent.chapters.json", [0, 60]), ("dashes.stories.txt", [0, 90, 240])]
)
def test_known_chapter_files(name, times):
    assert read_marks(CASES / name) == times


@SEEDED
@given(
    st.sampled_from(["{t}{s}{title}", "[{t}]{s}{title}", "- {t}{s}{title}", "{n}. {t}{s}{title}"])
    | st.sampled_from(["{t}-{end} {title}", "{title}{s}{t}", "{n}) {title} ({t} - {end})"]),
    st.sampled_from([" ", "- ", ": ", " – ", "—", "\t", " | ", ". ", ", "]),
    st.sampled_from(["", "Chapters\n\n", "Start times:\n"]),
    st.lists(
        st.sampled_from(["Intro", "10 things", "Back to the start", "1984", "新闻"]), min_size=1
    ),
)
def test_chapter_lists_in_any_style(tmp_path_factory, line, s, top, titles):
    assume(not (top.startswith("Start") and "{end}" in line))
    clock = [f"{n * 47 // 60}:{n * 47 % 60:02}" for n in range(len(titles) + 1)]
    rows = (
        line.format(t=clock[n], end=clock[n + 1], s=s, title=title, n=n + 1)
        for n, title in enumerate(titles)
    )
    (path := tmp_path_factory.getbasetemp() / "a.txt").write_text(top + "\n".join(rows), "utf-8")
    assert read_marks(path) == [n * 47 for n in range(len(titles))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "start_ms,title\n0,A\n90000,B\n"),
        ("a.txt", "Start (min)\n0\n1.5\n"),
        ("a.txt", "0 s Intro\n1.5 min News\n"),
        ("a.txt", "0- Intro\n1m30s: News at 10:00\n"),
        ("a.json", '[{"start_ms": 0}, {"start_ms": 90000}]'),
        ("a.json", '{"chapters": [{"start": 0, "gist": "A"}, {"start": 90000, "gist": "B"}]}'),
        ("a.json", '[{"start_time": 0}, {"start": 3969000, "start_time": "90.000"}]'),
    ],
)
def test_the_format_or_the_heading_gives_the_unit(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert read_marks(path) == [0, 90]
