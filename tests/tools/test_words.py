"""Users read one word for one thing: those of docs/glossary.md."""

import ast
import re

import pytest

from lc_temperature_plugin.core.about import RESOURCES

RETIRED = {  # each with what to write instead
    r"baselines?": "land cover today",
    r"seasons?": "period",
    r"(un)?support(s|ed)?": "evidence",
    r"(confidence|prediction) intervals?|likely|bounds?": "interval or range",
}
# Placeholders, ids, and phrases that mean something else, such as the seasons of the year themselves.
OTHER_MEANINGS = re.compile(
    r"\{.*?\}|\b[A-Z_]{3,}\b|[Ss]upport vector|column “supported”"
    r"|(four|the) seasons|(warm|rainy|incomplete) season|season \(DJF"
)


@pytest.mark.parametrize("word", RETIRED)
def test_no_text_has_a_retired_word(word):
    template = (RESOURCES / "translations" / "lctemp.pot").read_text("utf-8")
    texts = [ast.literal_eval(f"({each})") for each in re.findall(r'^msgid ((?:".*"\n)+)', template, re.M)]
    found = [text for text in texts if re.search(rf"\b({word})\b", OTHER_MEANINGS.sub("", text), re.I)]
    assert len(texts) > 1000 and not found, f"Write “{RETIRED[word]}”"
