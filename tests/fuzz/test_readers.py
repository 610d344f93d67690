"""Spoilt files of every format, through the whole audit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_eval.sources.formats import formats
from tests.building import CAPTURES
from tests.fuzz import mutations
from tests.fuzz.auditing import audit_fully
from tests.fuzz.samples import FILES, STRUCTURED, as_lines
from tests.sources.common import formats_in, saved
from tests.sources.replaying import requests_in

# Each example is a whole audit, so a quick run takes a part of the profile's number.
audits = settings(max_examples=settings().max_examples // 2)
randoms = st.randoms(use_true_random=True)


def some(changes, most):
    return st.lists(st.sampled_from(changes), min_size=1, max_size=most)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def test_every_format_has_a_sample(folder):
    found = {name for content in FILES.values() for name in formats_in(saved(folder, content))}
    assert found == {"OTLP protobuf", *(each.name for each in formats())}


@audits
@given(st.sampled_from(list(FILES)), some(mutations.OF_BYTES, 3), randoms)
def test_spoilt_bytes(folder, name, changes, random):
    content = FILES[name]
    for change in changes:
        content = change(content, random)
    audit_fully(saved(folder, content))


@audits
@given(st.sampled_from(list(STRUCTURED)), some(mutations.OF_VALUES, 5), randoms)
def test_spoilt_values(folder, name, changes, random):
    values, write = STRUCTURED[name]
    audit_fully(saved(folder, write(mutations.spoilt(values, changes, random))))


@settings(max_examples=settings().max_examples // 8)
@given(st.sampled_from(sorted(CAPTURES.glob("*/*.otlp.jsonl.gz"))), some(mutations.OF_VALUES, 10), randoms)
def test_spoilt_values_from_each_framework(folder, capture, changes, random):
    audit_fully(saved(folder, as_lines(mutations.spoilt(requests_in(capture), changes, random))))
