import json
import re

import jsonschema
import yaml

from tests.building import CAPTURES
from tests.cli.invoking import invoke

CLEAN = CAPTURES / "strands" / "clean.otlp.jsonl.gz"


def test_the_suite_names_a_schema_that_is_there_and_that_it_fits(tmp_path):
    suite = tmp_path / "suite.yaml"
    done = invoke("draft", CLEAN, "-o", suite)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Wrote 1 task" in done.stderr
    text = suite.read_text(encoding="utf-8")
    schema = tmp_path / re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_bytes()))
    assert invoke("audit", CLEAN, tmp_path, "--suite", suite).returncode == 0


def test_a_suite_in_json_and_an_earlier_file_that_is_kept(tmp_path):
    suite = tmp_path / "suite.json"
    suite.write_text("my edits")
    assert "suite.json.bak" in invoke("draft", CLEAN, "-o", suite).stderr
    assert (tmp_path / "suite.json.bak").read_text() == "my edits"
    assert (tmp_path / json.loads(suite.read_bytes())["$schema"]).is_file()


def test_from_standard_input_to_standard_output():
    done = invoke("draft", "-", "--redact", "email", input="input,expected\nI am zoe@example.com,hello\n")
    assert yaml.safe_load(done.stdout)["tasks"][0]["expect"] == {"answer": "hello"}
    assert "zoe" not in done.stdout


def test_with_nothing_to_draft_from_nothing_is_written(tmp_path):
    for text, status in (("prose", 2), ('{"resourceSpans": []}', 3)):
        done = invoke("draft", "-", "-o", tmp_path / "suite.yaml", input=text)
        assert (done.returncode, done.stderr.count("\n"), list(tmp_path.iterdir())) == (status, 1, [])
        assert status == 3 or "standard input: not a recognised" in done.stderr
