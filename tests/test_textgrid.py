import contextlib

import pytest
from hypothesis import given, strategies

from cabintalk.data.textgrid import Interval, Tier, read_textgrid, write_textgrid
from cabintalk.errors import InputError

SHORT = '''File type = "ooTextFile"
Object class = "TextGrid"

0
10
<exists>
2
"TextTier"
"notes"
0
10
1
4.5
"a point"
"IntervalTier"
"P0007"
0
8
3
0
1.5
"\ufeff他说""左转"""
1.5
5.156
" "
5.156
8
"item [2]: 对吧！"
'''
TURNS = [(0, 1.5, '他说"左转"'), (5.156, 8, "item [2]: 对吧！")]


def turns(path):
    (tier,) = read_textgrid(path)
    assert tier.name == "P0007"
    return [interval[:3] for interval in tier.intervals]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("is_long", [False, True])
def test_every_way_of_saving_gives_the_same_turns(tmp_path, encoding, line_end, is_long):
    path = tmp_path / "a.TextGrid"
    write_textgrid(path, [Tier("P0007", [Interval(*turn) for turn in TURNS])], 10)
    path.write_text(path.read_text() if is_long else SHORT, encoding, newline=line_end)
    assert turns(path) == TURNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHORT[: SHORT.rindex("5.156")].encode(), r"a.TextGrid:25: expected a number but found the end of the file"),
        (SHORT.replace("8\n3\n", "8\n2\n").encode(), r"a.TextGrid:26: expected the end of the file"),
        (SHORT.replace("\ufeff", "").encode("gbk"), r"a.TextGrid:22: not UTF-8"),
        (b"", r"a.TextGrid:1: "),
    ],
)
def test_damage_is_named_with_its_line(tmp_path, content, message):
    (tmp_path / "a.TextGrid").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_textgrid(tmp_path / "a.TextGrid")


@given(strategies.integers(0, len(SHORT) - 2))
def test_a_file_cut_anywhere_never_loses_a_turn_silently(tmp_path_factory, length):
    (path := tmp_path_factory.mktemp("cut") / "a.TextGrid").write_text(SHORT[:length])
    with pytest.raises(InputError):
        read_textgrid(path)


@given(strategies.integers(0, len(SHORT)), strategies.text('"0123e.-\n<>![]x ', max_size=6))
def test_mangled_files_raise_nothing_but_input_errors(tmp_path_factory, position, junk):
    (path := tmp_path_factory.mktemp("fuzz") / "a.TextGrid").write_text(SHORT[:position] + junk + SHORT[position:])
    with contextlib.suppress(InputError):
        assert len(read_textgrid(path)) <= 2


def test_files_from_other_tools(real_data):
    tiers = {path.name: read_textgrid(path) for path in (real_data / "textgrids").rglob("*.TextGrid")}
    long, short = (tiers[f"michaelandsickmichael{form}.TextGrid"] for form in ("", "_short_tg"))
    assert [i.text for tier in long for i in tier.intervals] == [i.text for tier in short for i in tier.intervals] != []
