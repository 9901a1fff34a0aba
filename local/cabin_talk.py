"""What synthetic passengers say, and how those with a regional accent say it."""

import re

import numpy as np

GRAMMAR = {
    "sentence": [
        "{please}{switch}{device}。",
        "{please}把{device}{switch}。",
        "把温度调到{number}度。",
        "把{level}调{direction}一点。",
        "导航到{place}。",
        "{day}我们去{place}吧。",
        "到{place}还有{number}{unit}。",
        "前面{turn}，对吧？",
        "{please}给{person}打电话。",
        "{person}{day}{hour}点到{place}。",
        "{day}天气{weather}。",
        "我想听{programme}。",
        "我有一点{feeling}了。",
    ],
    "please": ["", "请", "帮我"],
    "switch": ["打开", "关上"],
    "device": ["空调", "车窗", "天窗", "车灯", "音乐"],
    "level": ["音量", "温度", "空调"],
    "direction": ["高", "低"],
    "place": ["机场", "公司", "学校", "医院", "车站", "南京", "上海"],
    "day": ["今天", "明天", "后天"],
    "number": ["十{hour}", "二十{hour}", "三十"],
    "hour": ["三", "四", "五", "六", "七", "八", "九"],
    "unit": ["公里", "分钟"],
    "turn": ["左转", "右转", "直行"],
    "person": ["妈妈", "老师", "小王", "小李"],
    "weather": ["很好", "很冷", "很热", "不好"],
    "programme": ["音乐", "新闻", "天气"],
    "feeling": ["冷", "热", "饿", "困"],
}

# Mergers that are well known from regional Mandarin, as substitutions in numbered pinyin.
_FLAT_TONGUE = (r"\b([zcs])h", r"\1")
ACCENTS = {
    "southwestern": [_FLAT_TONGUE, (r"\bn(?=[aeiouv])", "l")],
    "wu": [_FLAT_TONGUE, (r"([ie])ng", r"\1n")],
    "min": [_FLAT_TONGUE, (r"\bf", "h"), (r"\br", "l")],
    "northeastern": [(r"\bre", "ye"), (r"\b([bpmf])o(?=\d)", r"\1e"), (r"\bs(?=i\d|an)", "sh")],
}


def draw_sentence(rng: np.random.Generator, symbol: str = "sentence") -> str:
    choice = GRAMMAR[symbol][rng.integers(len(GRAMMAR[symbol]))]
    return re.sub(r"\{(\w+)\}", lambda match: draw_sentence(rng, match[1]), choice)


def pronounce(sentence: str, accent: str | None) -> str:
    """Numbered pinyin, for example `da3 kai1 che1 chuang1`."""
    from pypinyin import Style, lazy_pinyin

    # In this grammar 调 is always tiao2, "adjust"; pypinyin would read it as diao4 outside 空调.
    spoken = sentence.replace("调", "条")
    pinyin = " ".join(lazy_pinyin(spoken, Style.TONE3, errors="ignore", neutral_tone_with_five=True))
    for pattern, replacement in ACCENTS[accent] if accent else []:
        pinyin = re.sub(pattern, replacement, pinyin)
    return pinyin
