"""Which option of a multiple-choice question a free-form answer picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from ..data.citations import content_words
from ..data.text import contains_gold, strip_citations

MIN_SHARED = 0.5  # of the words that set an option apart

# "A" also starts sentences, so a letter needs a bracket, punctuation or "because" beside it.
_LETTER = r"(?:\(([A-Z])\)|\b([A-Z])(?=[ \t]*(?:$|[.):,;–—-](?!\w)|because\b|since\b)))"
_NAMED = r"(?i:answer|option|choice|(?:right|correct|best) one)"
_DECLARED = re.compile(rf"{_NAMED}(?: is| would be)?:?(?: option)?\s*{_LETTER}", re.M)
_LEADING = re.compile(rf"\W*(?:Option )?(?:{_LETTER}|([B-H]) is\b)", re.M)
_JUDGED = r"\b([A-Z])[.)]? (?:is|would be)"
_RIGHT = re.compile(
    rf"{_JUDGED} (?:the )?(?:correct|right|best|answer)(?: \w+)?"
    r"(?:[.,;!]|$| because)"
)
_WRONG = re.compile(
    rf"{_JUDGED}(?: incorrect| wrong|(?: not|n['’]t) (?:the )?(?:correct|right|best|answer))"
)


def picked_option(answer: str, options: Sequence[str]) -> int | None:
    """By its letter, else as the one option spelt out, else by its own words. None if unclear."""
    text = strip_citations(answer).replace("*", "").strip()
    letters = ascii_uppercase[: len(options)]
    listed = sum(bool(re.search(rf"(?m)^\W*{letter}[.)]", text)) for letter in letters) > 1
    declared = list(_DECLARED.finditer(text))
    verdicts = [each for each in declared if re.search(r"(?i)answer| is|:", each[0])]
    # "B is incorrect" names an option only to rule it out.
    left = [at for at, letter in enumerate(letters) if letter not in _WRONG.findall(text)]
    right = list(_RIGHT.finditer(text))
    leading = None if listed else _LEADING.match(text)
    for found in [*reversed(verdicts), *(right if len(right) == 1 else []), leading]:
        if found and (at := letters.find(found[found.lastindex or 0])) in left:
            return at

    spelt = [at for at in left if contains_gold(text, [options[at]])]
    # "salt water" spells out "water" too.
    longest = [at for at in spelt if all(contains_gold(options[at], [options[i]]) for i in spelt)]
    if len(longest) == 1:
        return longest[0]

    said, each = content_words(text), [content_words(option) for option in options]
    own = [words - set.intersection(*each) for words in each]
    shares = [len(words & said) / max(len(words), 1) * (at in left) for at, words in enumerate(own)]
    best = max(shares)
    return shares.index(best) if best >= MIN_SHARED and shares.count(best) == 1 else None
