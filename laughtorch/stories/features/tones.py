"""The lexical tone of a Mandarin word's first syllable."""

from functools import lru_cache

TONES = {1: "high", 2: "rising", 3: "low", 4: "falling", 5: "neutral"}
SANDHI = {"一": 1, "不": 4}  # lexical tones that pypinyin's phrases replace with the spoken ones


@lru_cache(maxsize=1 << 16)
def first_tone(word: str) -> int | None:
    """Return a key of `TONES`, by the whole word and before sandhi; None if not Chinese."""
    if word[:1] < "\u3400":  # below every Han character, so pypinyin's tables need not be loaded
        return None
    if word[0] in SANDHI:
        return SANDHI[word[0]]
    from pypinyin import Style, lazy_pinyin

    syllable = lazy_pinyin(word, Style.TONE3, neutral_tone_with_five=True)[0]
    return int(syllable[-1]) if syllable[0].isascii() and syllable[-1] in "12345" else None
