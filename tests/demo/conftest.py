import pytest
from tiny import tiny_model, tiny_processor

from clinvqa import VQAPipeline


@pytest.fixture(autouse=True)
def restored_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "localhost")


@pytest.fixture
def facts_model():
    facts = [
        {"name": "modality", "question": "What is the modality?", "values": ["CT", "MRI", "X-ray"]},
        {"name": "plane", "question": "In which plane is this?", "values": ["axial", "coronal"]},
    ]
    answers = [value for fact in facts for value in fact["values"]]
    model = tiny_model("q2a-shortlist", id2label=dict(enumerate(answers)), facts=facts)
    return VQAPipeline(model, processor=tiny_processor())
