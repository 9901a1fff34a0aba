import pytest
from hypothesis import given, strategies

from cabintalk.data.text import character_tokens, normalise, word_tokens


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("前面左转，对吧？", "前面左转对吧"),
        ("\ufeff嗯 那儿*", "嗯那儿"),
        ("打开ｇｐｓ", "打开GPS"),
        ("调到25度，走3.5公里", "调到二十五度走三点五公里"),
        ("2个人", "二个人"),
        ("2023年涨了５０％", "二零二三年涨了百分之五十"),
        ("拨13800138000或010", "拨一三八零零一三八零零零或零一零"),
        ("1，2", "一二"),
        ("ok,no", "OK NO"),
        ("<UNK>*，", ""),
    ],
)
def test_mandarin(raw, expected):
    assert normalise(raw, "zh-CN") == expected


def test_english():
    assert (
        normalise("“Don’t  stop,” she said — ‘well-known’ ' 'em <noise>.", "en") == "DON'T STOP SHE SAID WELL KNOWN 'EM"
    )


def test_a_run_of_letters_is_one_character_token():
    assert character_tokens("打开gps 导航 ok") == ["打", "开", "GPS", "导", "航", "OK"]


def test_combining_marks_stay_and_equal_spellings_agree():
    assert word_tokens("किताब।") == ["किताब"] != word_tokens("कातिब")
    assert word_tokens("\u0958") == word_tokens("\u0915\u093c")


@given(strategies.text("你好嗯aBß0129 \t.,，。%年/'*<>\ufeff５"), strategies.sampled_from(["zh", "en"]))
def test_normal_text_has_no_punctuation_and_scores_as_itself(text, language):
    once = normalise(text, language)
    assert not set(once) & set("\t.,，。%/*<>\ufeff") and (language == "en" or not set(once) & set("0123456789"))
    assert word_tokens(once) == once.split()
