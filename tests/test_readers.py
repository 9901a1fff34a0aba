"""Every file that users write: as spreadsheets save it, and mangled."""

import csv
import io

import pytest
from hypothesis import given, strategies

from cabintalk.config import load_settings
from cabintalk.data.lexicon import read_lexicon
from cabintalk.data.seglst import read_seglst
from cabintalk.data.table import read_table
from cabintalk.data.tokens import Tokens
from cabintalk.data.transcripts import read_ctm, read_rttm, read_stm, read_texts, read_uem
from cabintalk.data.trials import read_enrolments, read_scores, read_trials
from cabintalk.errors import InputError
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.lm.ngram import read_arpa


def turns(read):
    return lambda path: [(own.recording_id, own.speaker, own.start, own.duration, own.text) for own in read(path)]


def trials(read):
    def listed(path):
        found = read(path)
        return [
            (found.names[a], found.names[b], value) for (a, b), value in zip(found.pairs, found.values, strict=True)
        ]

    return listed


# Each table's reader, its header, and its rows with `|` between the cells.
TABLES = {
    "rttm": (
        turns(read_rttm),
        "type|file|channel|start|duration|word|kind|speaker",
        ["SPEAKER|car|1|0.5|2.25|<NA>|<NA>|Noë|<NA>|<NA>", "SPEAKER|van|1|1204.25|1.5|<NA>|<NA>|bo|<NA>|<NA>"],
    ),
    "stm": (
        turns(read_stm),
        "file|channel|speaker|start|end|text",
        ["car|1|Noë|0.5|2.75|打开车窗", "van|1|bo|2.0|3.5|well, yes, 1, 2, 3; go"],
    ),
    "ctm": (read_ctm, "id|channel|start|duration|word", ["u1|1|0.5|0.25|open|0.9", "u2|1|0.1|0.3|café|0.7"]),
    "uem": (read_uem, "file|channel|start|end", ["car|1|0.0|30.5", "van|1|1.25|20.0"]),
    "text": (read_texts, "utt_id|Text", ["u1|open, please", "u2|打开车窗", "u3|call him", "u4|go", "u5|no; stop"]),
    "lexicon": (read_lexicon, "word|phones", ["GO|G OW", "STOP|S T AA P", "NO|N OW", "A|AH", "A|EY"]),
    "enrolments": (read_enrolments, "", ["e1|u1 u2", "e2|u3", "e3|u4 u5"]),
    "trials": (trials(read_trials), "enrolment|test|label", ["e1|t1|target", "e1|t2|nontarget"]),
    "scores": (trials(read_scores), "enrolment|test|score", ["e1|t1|1.25", "e1|t2|-0.5"]),
}
OTHERS = [
    (read_table, "id\taudio\tspeaker\tlanguage\ttext\nu1\ta.wav\tbo\ten\topen, please\nu2\tb.wav\tbo\tzh\t打开\n"),
    (read_texts, "u1:\tref=['GO', 'ON']\nu1:\thyp=['GO']\n"),
    (read_seglst, '[{"session_id": "car", "speaker": "bo", "start_time": 0.5, "end_time": 2, "words": "go"}]'),
    (read_arpa, "\\data\\\nngram 1=2\n\n\\1-grams:\n-0.3 GO -0.1\n-0.3 </s>\n\n\\2-grams:\n-0.1 GO </s>\n\\end\\\n"),
    (Tokens.read, "<blk> 0\n<unk> 1\nGO 2\n"),
    (lambda path: load_settings(path, EnhanceSettings), "block: 30.5\ngss: &a\n  ban: false\n  dry_wpe: {taps: 3}\n"),
]
SAMPLES = [(read, "\n".join(rows).replace("|", mark)) for read, _, rows in TABLES.values() for mark in " \t,"] + OTHERS
JUNK = [*'"\t\n ,;:-.019e#&*![]{}<>\\\0é', "nan", "inf", "1e999", "<NA>", "base: ", "!!int ", "2024-13-45", "\n\n"]


def written(folder, text):
    (path := folder / "file").write_text(text, newline="")
    return path


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("mark", "\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_from_a_spreadsheet_reads_as_the_plain_file(tmp_path, kind, mark, quoting):
    read, header, rows = TABLES[kind]
    plain = read(written(tmp_path, "\n".join(rows).replace("|", " ")))
    lines = [*(["Results of May", header] if header else []), rows[0], "||", *rows[1:]]
    csv.writer(saved := io.StringIO(), delimiter=mark, quoting=quoting).writerows(own.split("|") for own in lines)
    assert read(written(tmp_path, "\ufeff" + saved.getvalue())) == plain
    assert len(plain) >= 2


def test_a_session_name_with_a_space_needs_tabs(tmp_path):
    line = "SPEAKER|car 01|1|0.5|2.25|<NA>|<NA>|Li Wei|<NA>|<NA>"
    assert turns(read_rttm)(written(tmp_path, line.replace("|", "\t"))) == [("car_01", "Li_Wei", 0.5, 2.25, None)]
    with pytest.raises(InputError, match=r"(?s)file:1: expected.*needs tabs"):
        read_rttm(written(tmp_path, line.replace("|", " ")))


def test_neither_mixed_separators_nor_a_long_cell_lose_anything(tmp_path):
    assert len(read_stm(written(tmp_path, "car 1 ann 0 1 go\ncar\t1\tbo\t2\t3\tstop"))) == 2
    assert read_texts(written(tmp_path, f"u1,{'go ' * 50_000}\nu2,stop"))["u1"].count("go") == 50_000


def test_commas_in_ids_are_no_separators(tmp_path):
    for ids in ["Ann,_Bo-1", "Cy,_Di-1"], ["a,1", "a,2", "a,3"]:
        assert read_texts(written(tmp_path, "".join(f"{key} go\n" for key in ids))) == dict.fromkeys(ids, "go")


def test_both_spellings_of_an_accent_are_one_speaker(tmp_path):
    path = written(tmp_path, "car 1 Noe\u0308 0 1 go\ncar 1 No\u00eb 2 3 stop")
    assert {turn.speaker for turn in read_stm(path)} == {"No\u00eb"}


def test_a_choice_may_have_any_case_and_a_wrong_one_lists_them(tmp_path):
    assert load_settings(written(tmp_path, "method: IVA"), EnhanceSettings).method == "iva"
    with pytest.raises(InputError, match=r"file:2: `mvdrr` is none of .*recursive-mvdr"):
        load_settings(written(tmp_path, "gss:\n  beamformer: mvdrr"), EnhanceSettings)


@pytest.mark.parametrize("value", ["2024-13-45", "!!int x", "!!int", "!!bool x", "!!timestamp x", ".nan"])
def test_a_value_that_yaml_cannot_build_is_named(tmp_path, value):
    with pytest.raises(InputError, match="file:1: "):
        load_settings(written(tmp_path, f"block: {value}"), EnhanceSettings)


@pytest.mark.parametrize(("read", "sample"), SAMPLES, ids=range(len(SAMPLES)))
@given(
    edits=strategies.lists(
        strategies.tuples(strategies.floats(0, 1), strategies.integers(0, 8), strategies.sampled_from(JUNK)), max_size=4
    )
)
def test_a_mangled_file_raises_nothing_but_an_error_that_names_it(tmp_path_factory, read, sample, edits):
    for place, removed, junk in edits:
        at = round(place * len(sample))
        sample = sample[:at] + junk + sample[at + removed :]
    try:
        read(path := written(tmp_path_factory.getbasetemp(), sample))
    except InputError as error:
        assert str(path.parent) in str(error)
