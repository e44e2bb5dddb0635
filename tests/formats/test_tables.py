import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laughtorch.errors import InputError
from laughtorch.formats import tables
from laughtorch.formats.numbers import parse_time
from laughtorch.formats.tables import END, START, csv_text, read_table

COLUMNS = {"start": START, "end": END, "label": ()}
CLEAN = [(1.5, 2.25, "ha"), (75.125, 3601.0, "two words")]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read(path, text, encoding=None):
    path.write_bytes(text.encode(encoding or "utf-8"))
    rows = read_table(path, COLUMNS, ["start", "end"], encoding, tuple(COLUMNS))
    return [(row.time("start"), row.time("end"), row.text("label")) for row in rows]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "a.csv"


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n1.5,2.25,ha\n75.125,3601,two words",
        "\ufeffStart;END;Label\r\n1,5;2,25;ha\r\n75,125;3601;two words\r\n",
        "sep=;\nstart;end;label\r1,5;2,25;ha\r75,125;3.601,0;two words\r",
        'label, End time (s), Start time (s)\nha, "2,25", "1,5"\n"two words", 3601, "75,125"\n',
        "From start to end, v2\n,,\nstart,end,label,\n\n1.5,2.25,ha,\n,,\n75.125,3601,two words",
        "start\tend\tlabel\n0:01.5\t00:02,25\tha\n1:15.125\t1:00:01\ttwo words\n",
        "start_ms|endMs|label\n1500|2250|ha\n75125|3601000|two words\n",
        "start,end,label\n1.5s,2250 ms,ha\n1m15.125s,1h 1s,two words\n",
        'start,end,label\n# checked\n1.5,2.25,ha\nstart,end,label\n75.125,"3,601.00",two words\n',
        "1.500000\t2.250000\tha\n\\\t100\t900\n75,125000\t3601,000000\ttwo words\n",
        "Labels\n1.5  2.25 ha\n75.125 3601 two words\n",
        "start,end,label\n(ms),s,\n1500,２．２５,ha\n75125,3601,two words\n",
        "1,5;2,25;ha\n75,125;3601;two words\n",
        'end start who label why when\n2.25 1.5 A ha\n3601 75.125 B "two words"\n',
        "Start,10:00\nStart (ms),End (ms),label\n1500,2250,ha\n75125,3601000,two words\n",
    ],
)
def test_a_table_as_people_save_it(path, text):
    assert read(path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,label\n1,5,2,25,ha\n", "line 2: 5 cells under 3 headings"),
        ("1,5,2,25,ha\n", "line 1: commas stand both in the times and between them"),
        ("start;end\n1.5;2.5\n1,234;1,300\n", "line 3: start '1,234' is ambiguous"),
        ("start;end\n1,5;2,5\n1.234;1.300\n", "line 3: start '1.234' is ambiguous"),
        ("start,end\n\n00:00:01:12,3\n", "line 3: start '00:00:01:12' is not a time"),
        ("start,end\n1,1e999\n", "too large"),
        ('start,end,label\n1,2,"ha\n3,4,ha\n', "line 2: a quotation mark is never closed"),
        ("nr,Anfang,Ende\n1,5,6\n", "nor a header with the columns start, end"),
        ("about 1\t2\tha\n3\t4\tha\n", "line 1: neither times"),
        ("when,what\n1,ha\n", "no header with the columns start, end"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(path, text, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read(path, text)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_asked_for_and_then_read(path, encoding):
    assert read(path, "start,end,label\n1,2,rirë\n", encoding) == [(1, 2, "rirë")]
    with pytest.raises(InputError, match="not UTF-8 .* `encoding=`"):
        tables.read_text(path)
    with pytest.raises(InputError, match="not the name of a text encoding"):
        tables.read_text(path, "klingon")


def test_an_oversized_file_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        tables.read_text(path)


def test_formulas_are_text_in_a_spreadsheet():
    text = csv_text([["=1+1", "@a", "-a.wav", "+b", -1.5, "-2.000", float("nan"), "a\rb"], [1]])
    assert text == "'=1+1,'@a,'-a.wav,'+b,-1.5,-2.000,,\"a\rb\"\n1\n"


@SEEDED
@given(st.lists(st.text("='+-@\",;\n a1é", min_size=1).map(str.strip), max_size=4))
def test_text_survives_writing_and_reading(path, labels):
    rows = [(1.0, 2.0, label) for label in labels]
    assert read(path, csv_text([COLUMNS, *rows])) == rows


@SEEDED
@given(
    st.lists(st.tuples(st.integers(0, 10**8), st.integers(0, 10**8)), max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["{total}.{ms:03}", "{minutes}:{s:02}.{ms:03}", "{h}:{m:02}:{s:02}.{ms:03}"]),
    st.sampled_from([[], [["start", "end"]], [["Title"], [], ["Begin", "STOP"]]]),
)
def test_any_mix_of_separator_mark_and_clock(path, spans, separator, mark, form, above):
    def written(time):
        total, ms = divmod(time, 1000)
        parts = {"minutes": total // 60, "h": total // 3600, "m": total // 60 % 60, "s": total % 60}
        return form.format(total=total, ms=ms, **parts).replace(".", mark)

    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([*above, *(map(written, s) for s in spans)])
    assert read(path, text.getvalue()) == [(a / 1000, b / 1000, "") for a, b in spans]


@SEEDED
@given(st.sampled_from(["", "start,end\n", "1\t2\n"]), st.text('019.,:;\t\n"-e ms#\\'))
def test_any_text_gives_times_or_an_input_error(path, head, body):
    try:
        rows = read(path, head + body)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(time is None or abs(time) < float("inf") for row in rows for time in row[:2])


@pytest.mark.parametrize("text", ["", "s", "1:75", "1.2.3", "inf", "1_0", "12 34", "1:2:3:4"])
def test_not_a_time(text):
    with pytest.raises(ValueError, match="is not a"):
        parse_time(text)
