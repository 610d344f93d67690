"""An answer as its reader sees it."""

import re

_NOT_SAID = re.compile(r"~~[^~\n]++~~|\A\s*+<(think(?:ing)?)>.*?</\1>", re.DOTALL)
# Models are fond of hyphens that do not break, and of curly quotes.
_LOOK_ALIKES = str.maketrans("\u2010\u2011\u2018\u2019\u201c\u201d", "--''\"\"", "\u00ad\u200b\u2060\ufeff")


def visible_text(text: str) -> str:
    """Without a model's thinking aloud or what it has crossed out, and with plain hyphens and quotes."""
    return _NOT_SAID.sub(" ", text).translate(_LOOK_ALIKES)
