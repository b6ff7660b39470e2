"""Checkpoints of format 1, which `tests/stored/write.py` wrote with the code of that time."""

import json
from pathlib import Path

import pytest

from clinvqa.checkpoints import load_pipeline, read_config
from clinvqa.configuration.base import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"
SCORES = json.loads((STORED / "scores.json").read_bytes())


def assert_scores_as_stored(vqa, name):
    for asked, expected in SCORES[name].items():
        image, question = asked.split(maxsplit=1)
        scores = {item["answer"]: item["score"] for item in vqa(STORED / image, question, top_k=len(expected))}
        assert scores == pytest.approx(expected, abs=1e-4), asked


@pytest.mark.parametrize("name", SCORES)
def test_a_checkpoint_of_format_1_keeps_its_scores_also_when_saved_again(name, tmp_path):
    assert read_config(str(STORED / name))["format_version"] == 1
    vqa = load_pipeline(str(STORED / name))
    assert_scores_as_stored(vqa, name)

    vqa.save_pretrained(tmp_path)
    assert read_config(str(tmp_path))["format_version"] == FORMAT_VERSION
    assert_scores_as_stored(load_pipeline(str(tmp_path)), name)
