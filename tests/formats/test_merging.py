"""Our tiers go into the user's TextGrid or ELAN file. Praat and pympi say what is there after."""

import re
from pathlib import Path
from xml.etree.ElementTree import canonicalize

import parselmouth
import pytest
from parselmouth.praat import call
from pympi.Elan import Eaf

from laughtorch import Log
from laughtorch.errors import InputError
from laughtorch.formats.labels import LabelReader, read_labels
from laughtorch.formats.merging.textgrid import TextGridFile
from laughtorch.io.paths import Inputs
from laughtorch.recording import Detection, Recording
from laughtorch.tasks.destination import Destination
from laughtorch.tasks.ledger import LEDGER, key_of
from laughtorch.tasks.outputs import Plan
from laughtorch.tasks.views import View
from laughtorch.timeline import Segment, laughter_in
from tests.formats.test_labels import STORED

ANALYST = (STORED / "analyst.eaf").read_text("utf-8")
FIRST, SECOND = [(1, 2), (3, 3.5)], [(4, 5)]
WORD = 'schön "item [7]:" ! 3'


def write(path, laughs, states=None, by_model=True):
    """Save a model's `laughs` at `path`, and return the notes."""
    segments = [Segment(*laugh, "laughter") for laugh in laughs]
    found = Detection(Recording("a.wav", duration=6.0), segments, states=states, guessed=by_model)
    plan, destination = Plan([], True, Log()), Destination(View(), path, None, Inputs())
    plan.claim(path, "key", tiers=True)
    destination.write(plan, path, [found])
    return plan.log.notes


def praat_grid():
    grid = call("Create TextGrid", 0, 6, "words tones", "tones")
    call(grid, "Insert boundary", 1, 1 / 3)
    call(grid, "Set interval text", 1, 1, WORD)
    call(grid, "Insert point", 2, 2 / 3, "H*")
    return grid


def tiers(path):
    """Each tier's labelled intervals in seconds, on the file's own clock."""
    if path.suffix == ".eaf":
        eaf = Eaf(str(path))
        aligned = {name: eaf.tiers[name][0].values() for name in eaf.tiers}
        return {
            name: sorted(tuple((eaf.timeslots[slot] or 0) / 1000 for slot in a[:2]) for a in own)
            for name, own in aligned.items()
        }
    grid, found = parselmouth.read(str(path)), {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        is_interval = call(grid, "Is interval tier", tier)
        count = call(grid, "Get number of intervals", tier) if is_interval else 0
        found[call(grid, "Get tier name", tier)] = [
            tuple(call(grid, f"Get {edge} time of interval", tier, n) for edge in ("start", "end"))
            for n in range(1, count + 1)
            if call(grid, "Get label of interval", tier, n)
        ]
    return found


def edit(path, *command):
    """Open `path` in Praat or pympi, run `command` on it, and save it."""
    if path.suffix == ".eaf":
        getattr(eaf := Eaf(str(path)), command[0])(*command[1:])
        eaf.to_file(str(path))
    else:
        call(grid := parselmouth.read(str(path)), *command)
        grid.save(str(path))


def lost_lines(before, after):
    """The lines of `before` that `after` does not have in the same order."""
    later, missing, at = after.splitlines(keepends=True), [], 0
    for line in before.splitlines(keepends=True):
        if line in later[at : at + 60]:
            at = later.index(line, at) + 1
        else:
            missing.append(line.strip())
    return missing


@pytest.fixture(params=["TextGrid", "eaf"])
def users(request, tmp_path):
    """A file of the user's, with no offset."""
    path = tmp_path / f"a.{request.param}"
    if request.param == "eaf":
        path.write_text(ANALYST.replace(' TIME_ORIGIN="500"', ""), "utf-8")
    else:
        praat_grid().save(str(path))
    return path


@pytest.mark.parametrize("form", ["text", "short text", "binary", "chronological text"])
def test_a_textgrid_keeps_its_tiers_and_its_form(tmp_path, form):
    path, back = tmp_path / "a.TextGrid", tmp_path / "back"
    call(praat_grid(), f"Save as {form} file", str(path))
    before = path.read_bytes()
    for laughs in (FIRST, SECOND, []):
        assert write(path, laughs, by_model=False) == []
        assert tiers(path) == {"words": [(0, 1 / 3)], "tones": [], "laughter": laughs}
        grid = parselmouth.read(str(path))
        call(grid, f"Save as {form} file", str(back))
        assert back.read_bytes() == path.read_bytes()  # just what Praat would have written
        call(grid, "Remove tier", 3)
        call(grid, f"Save as {form} file", str(back))
        assert back.read_bytes() == before
    assert key_of(path) is None  # the file as a whole is still not ours to replace


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "gb18030"])
def test_a_textgrid_keeps_its_bytes(tmp_path, codec):
    praat_grid().save(str(path := tmp_path / "a.TextGrid"))
    text = path.read_text("utf-16").replace('"H*"', '"H*" ! "by ear", 2nd pass')
    path.write_text(text, codec, newline="\r\n")
    before = path.read_bytes().decode(codec)
    write(path, FIRST)
    after = path.read_bytes().decode(codec)
    assert after.startswith(before.replace("size = 2", "size = 3", 1))
    assert after.count("\n") == after.count("\r\n") and tiers(path)["laughter"] == FIRST


def test_a_short_grid_grows_and_rounding_does_not_move_its_end(tmp_path):
    call("Create TextGrid", 1.5, 3.4996, "words", "").save(str(path := tmp_path / "a.TextGrid"))
    write(path, [(3, 3.5)])
    assert tiers(path)["laughter"] == [(3, 3.4996)]
    write(path, FIRST + SECOND)
    grid = parselmouth.read(str(path))
    assert (grid.xmin, grid.xmax, tiers(path)["laughter"]) == (1, 5, FIRST + SECOND)
    assert call(grid, "Get end time of interval", 1, 1) == 3.4996


@pytest.mark.parametrize("codec", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_an_elan_file_keeps_its_content_and_its_offset(tmp_path, codec):
    path, before = tmp_path / "a.eaf", ANALYST.replace("UTF-8", codec).replace("\n", "\r\n")
    path.write_bytes(before.encode(codec))
    assert write(path, FIRST) == []
    assert tiers(path)["laughter"] == [(0.5, 1.5), (2.5, 3)]
    assert "begins 0.5 s into a.wav" in write(path, [(0, 0.3), (0.4, 1)])[0]
    assert tiers(path)["laughter"] == [(0, 0.5)]
    write(path, SECOND)
    assert laughter_in(read_labels(path, "a.wav")) == SECOND
    after = path.read_bytes().decode(codec)
    old, new = (
        canonicalize(text.partition("?>")[2], with_comments=True) for text in (before, after)
    )
    assert lost_lines(old, new) == ['<PROPERTY NAME="lastUsedAnnotationId">9</PROPERTY>']
    assert after.count("<TIME_SLOT ") == 6 and after.count("\n") == after.count("\r\n")
    ids = re.findall(r'ANNOTATION_ID="a(\d+)"', after)
    assert ids == ["1", "2", "3", "4", "13"] and 'lastUsedAnnotationId">13<' in after


def test_an_elan_file_without_slots_or_tiers(tmp_path):
    (path := tmp_path / "a.eaf").write_text(
        '<ANNOTATION_DOCUMENT VERSION="3.0"><HEADER/><TIME_ORDER/></ANNOTATION_DOCUMENT>'
    )
    for laughs in ([], FIRST):
        write(path, laughs)
        assert laughter_in(read_labels(path)) == laughs


def test_our_tier_is_still_ours_after_the_user_has_worked_on_others(users):
    write(users, FIRST, states=[Segment(0, 6, "speech")])
    more = ("add_tier", "gaze") if users.suffix == ".eaf" else ("Insert interval tier", 9, "gaze")
    edit(users, *more)
    before = tiers(users)
    assert write(users, SECOND) == []
    del before["states"]
    assert list(tiers(users).items()) == list((before | {"laughter": SECOND}).items())


@pytest.mark.parametrize("at_first", ["ours", "shared"])
def test_a_corrected_tier_is_the_users_and_is_the_one_that_is_read(users, at_first):
    if at_first == "ours":
        users.unlink()
    write(users, FIRST)

    def reject(tier, time):
        if users.suffix == ".eaf":
            return edit(users, "remove_annotation", tier, time * 1000)
        number = list(tiers(users)).index(tier) + 1
        interval = call(parselmouth.read(str(users)), "Get interval at time", number, time)
        return edit(users, "Set interval text", number, interval, "")

    (reader := LabelReader()).read(users, Recording("a.wav"))
    assert reader.took_guesses
    reject("laughter", 1.5)
    (reader := LabelReader()).read(users, Recording("a.wav"))
    assert not reader.took_guesses
    for laughs in (SECOND, FIRST):
        (note,) = write(users, laughs)
        assert "'laughter' is yours" in note
        assert list(tiers(users).items())[-2:] == [
            ("laughter", FIRST[1:]),
            ("laughter (laughtorch)", laughs),
        ]
        assert laughter_in(read_labels(users, "a.wav")) == FIRST[1:]
    reject("laughter", 3.2)
    if users.suffix == ".eaf":
        assert laughter_in(read_labels(users, "a.wav")) == []
        reject("laughter (laughtorch)", 3.2)
    # A TextGrid does not show whether its empty tier is a verdict or a template's.
    with pytest.raises(InputError, match="differ; keep just the right one"):
        read_labels(users, "a.wav")
    if users.suffix != ".eaf":
        reject("laughter (laughtorch)", 3.2)
    write(users, SECOND)
    assert list(tiers(users).values())[-3:] == [[], FIRST[:1], SECOND]


def test_without_the_record_no_tier_is_ours_and_none_is_doubled(users):
    write(users, FIRST)
    users.with_name(LEDGER).unlink()
    before = users.read_bytes()
    assert write(users, FIRST) == [] and users.read_bytes() == before
    write(users, SECOND)
    assert list(tiers(users).values())[-2:] == [FIRST, SECOND]


def test_a_tier_that_the_user_has_built_on_is_theirs(users):
    write(users, FIRST)
    if users.suffix == ".eaf":
        edit(users, "add_tier", "kind", "act", "laughter")
    else:
        edit(users, "Insert boundary", 3, 5.5)
    write(users, SECOND)
    found = tiers(users)
    assert (found["laughter"], found["laughter (laughtorch)"]) == (FIRST, SECOND)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_an_unreadable_file_is_left_alone(users, share):
    content = users.read_bytes()
    users.write_bytes(content := content[: int(len(content) * share)])
    with pytest.raises(InputError, match="it was left alone"):
        write(users, FIRST)
    assert users.read_bytes() == content and list(users.parent.iterdir()) == [users]


def test_what_the_user_saves_meanwhile_is_kept(tmp_path, monkeypatch):
    praat_grid().save(str(path := tmp_path / "a.TextGrid"))
    save = TextGridFile.save
    monkeypatch.setattr(TextGridFile, "save", lambda *a: (save(*a), Path(path).write_text("new")))
    with pytest.raises(InputError, match="changed meanwhile"):
        write(path, FIRST)
    assert path.read_text() == "new"
