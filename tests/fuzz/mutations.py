"""Ways to spoil a file: its bytes, or the values in it. Each takes its choices from a `random.Random`."""

import json
import re

NOT_UTF8 = [b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xf8\x88\x80\x80\x80", b"\xfe\xff"]
SPLINTERS = [
    *NOT_UTF8,
    *(b"\0", b"\n", b"\r", b'"', b"\\", b"\\ud800", b"\\u0000", b",", b";", b"{", b"}", b"[", b"]", b"-", b"e999"),
    *(b"\x1a", b"\x1b[2J", b"\xef\xbb\xbf", b"9" * 30, b"9" * 5000, b"[" * 3000, b'{"a":' * 400, b"\xff" * 10),
]


def nested(depth, value=None):
    for _ in range(depth):
        value = {"a": [value]}
    return value


NUMBERS = [0, -1, 1, 0.5, 2**31, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**30, 10**400, 1e308, -1e308, 5e-324]
NUMBERS += [float("nan"), float("inf")]
TEXTS = ["", " ", "x", "0" * 16, "0" * 32, "\0", "\ud800", "\x1b[2J", "\uffff", "²", "İ", "]]></script>", "{", "[", '"']
TEXTS += ["null", "[]", "{}", "[[]]", "[null]", "NaN", "-inf", "1e999", "9" * 5000, "[" * 3000, '"\\ud800"']
TEXTS += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-12-31T23:59:59Z", *map(str, NUMBERS)]
TEXTS += [json.dumps(nested(depth)) for depth in (60, 200, 400)]
OTHERS = [True, False, [], {}, [None], [[]], [1, "a"], [{}], {"": None}, {"role": 1}, nested(60), nested(200)]

_ID = re.compile(r"(?i).*id")
_TIME = re.compile(r"(?i).*(time|duration).*")


def flipped(content, random):
    at = random.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1 << random.randrange(8)]) + content[at + 1 :]


def splintered(content, random):
    at = random.randrange(len(content))
    return content[:at] + random.choice(SPLINTERS) + content[at + random.choice([0, 1, 8]) :]


def spliced(content, random):
    """With a piece lost, or written twice."""
    at = random.randrange(len(content))
    return content[: at + 1] + content[max(0, at + random.choice([-400, -20, 2, 20, 400])) :]


def cut_short(content, random):
    return content[: random.randint(1, len(content))]


def zeroed(content, random):
    """As a crash leaves blocks that were never written."""
    at = random.randrange(len(content))
    end = min(at + random.choice([16, 512, 4096]), len(content))
    return content[:at] + bytes(end - at) + content[end:]


OF_BYTES = [flipped, splintered, spliced, cut_short, zeroed]


class _Encoded(list):
    """JSON that was found as text, opened so that what is in it can be spoilt too."""


def _opened(value):
    if isinstance(value, dict):
        return {key: _opened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_opened, value))
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return _Encoded([_opened(json.loads(value))])
        except ValueError:
            pass
    return value


def _closed(value):
    if isinstance(value, _Encoded):
        return "".join(json.dumps(_closed(item)) for item in value)
    if isinstance(value, dict):
        return {key: _closed(item) for key, item in value.items()}
    return list(map(_closed, value)) if isinstance(value, list) else value


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


def _under(pattern, places):
    return [(holder, key) for holder, key in places if pattern.fullmatch(str(key))] or places


def replaced(places, random):
    holder, key = random.choice(places)
    holder[key] = _opened(random.choice([None, *OTHERS])) if random.random() < 0.4 else random.choice(NUMBERS + TEXTS)


def retyped(places, random):
    """An OTLP value becomes one of another kind, as an instrumentor may really send."""
    holder, _ = random.choice(_under(re.compile(r".*Value"), places))
    if isinstance(holder, dict):
        kinds = {"stringValue": TEXTS, "intValue": NUMBERS, "doubleValue": [*NUMBERS, "NaN"], "boolValue": [True]}
        kinds |= {"arrayValue": [{"values": [{}, {"intValue": 1}]}], "kvlistValue": [{}], "bytesValue": ["/w=="]}
        kind = random.choice(list(kinds))
        holder.clear()
        holder[kind] = (
            _opened(random.choice(kinds[kind])) if kind.startswith(("a", "k")) else random.choice(kinds[kind])
        )


def removed(places, random):
    holder, key = random.choice(places)
    del holder[key]


def moved(places, random):
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    holder[key] = _closed(other[other_key])


def crossed_ids(places, random):
    """Makes parent cycles, spans that are their own parents, twins, and empty ids."""
    ids = _under(_ID, places)
    known = ["", *(_closed(holder[key]) for holder, key in ids)]
    for _ in range(random.randint(1, 6)):
        holder, key = random.choice(ids)
        holder[key] = random.choice(known)


def skewed_times(places, random):
    """Makes children that start before their parents, ends before starts, and times of zero or far off."""
    times = _under(_TIME, places)
    known = [_closed(holder[key]) for holder, key in times]
    for _ in range(random.randint(1, 6)):
        holder, key = random.choice(times)
        holder[key] = random.choice(random.choice([known, [0], NUMBERS]))


OF_VALUES = [replaced, retyped, removed, moved, crossed_ids, skewed_times]


def spoilt(values, changes, random):
    values = _opened(values)
    for change in changes:
        if places := list(_places(values)):
            change(places, random)
    return _closed(values)
