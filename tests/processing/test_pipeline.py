import base64
import io
import pickle
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
import torch
from datasets import Dataset
from tiny import ANSWERS, QUESTIONS, tiny_image, tiny_model, tiny_processor
from transformers import pipeline

from clinvqa import InputError, VQAPipeline

IMAGES = [tiny_image(seed) for seed in range(3)]
QUESTION = QUESTIONS[0]


@pytest.fixture
def vqa():
    return VQAPipeline(tiny_model("q2a-shortlist"), processor=tiny_processor())


@pytest.fixture
def encoded(vqa):
    """How many images each call of the image encoder got."""
    counts = []
    vqa.model.image_encoder.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0])))
    return counts


def about(answers):
    return [{"score": pytest.approx(item["score"], abs=1e-4), "answer": item["answer"]} for item in answers]


def test_answers_are_the_models_calibrated_scores_best_first(vqa):
    vqa.model.config.temperature, vqa.model.config.score_ceiling = 2.0, 0.9
    logits = vqa.model(**vqa.processor(images=IMAGES[0], text=QUESTION).to(vqa.device)).logits[0]
    expected = sorted(zip((0.9 * (logits / 2).softmax(0)).tolist(), ANSWERS, strict=True), reverse=True)
    assert vqa(IMAGES[0], QUESTION) == about([{"score": score, "answer": answer} for score, answer in expected[:5]])
    assert len(vqa(IMAGES[0], QUESTION, top_k=100)) == len(ANSWERS)


def test_every_form_of_image_gives_the_same_answers(vqa, tmp_path):
    IMAGES[0].save(path := tmp_path / "scan.png")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/scan.png"
            for source in (path, str(path), url, base64.b64encode(path.read_bytes()).decode(), np.array(IMAGES[0])):
                assert vqa(image=source, question=QUESTION, timeout=5) == about(vqa(IMAGES[0], QUESTION))
        finally:
            server.shutdown()


@pytest.mark.parametrize("batch_size", [None, 1, 2, 5])
def test_every_form_of_call_pairs_the_right_image_with_each_question(vqa, batch_size):
    rows = [{"image": image, "question": question} for question in QUESTIONS for image in IMAGES]
    expected = [about(vqa(row)) for row in rows]
    ask = partial(vqa, batch_size=batch_size)
    assert expected[0] != vqa(rows[1])
    for answers in (ask(IMAGES, QUESTIONS), ask(rows), ask(row for row in rows), ask(Dataset.from_list(rows))):
        assert list(answers) == expected
    assert ask(IMAGES[0], QUESTIONS) == expected[::3]
    assert ask(IMAGES, QUESTION) == expected[:3]
    assert ask([]) == []


def test_columns_of_a_dataset_or_table_are_lists(vqa):
    data = Dataset.from_dict({"image": IMAGES, "question": QUESTIONS[:3]})
    expected = [about(answers) for answers in vqa(IMAGES, QUESTIONS[:3])]
    questions = data.to_pandas()["question"]
    for column in (data["question"], questions, questions.to_numpy(), iter(QUESTIONS[:3])):
        assert vqa(data["image"], column) == expected


def test_tensors_and_open_files_are_single_images(vqa, tmp_path):
    IMAGES[0].save(path := tmp_path / "scan.png")
    expected, inputs = about(vqa(IMAGES[0], QUESTION)), vqa.processor(IMAGES[0], QUESTION)
    rows = Dataset.from_dict({"image": IMAGES[:1], "question": [QUESTION]}).with_format("torch")
    assert list(vqa(rows)) == vqa(rows["image"], rows["question"]) == [expected]
    with path.open("rb") as file:
        for source in (file, io.BytesIO(path.read_bytes()), rows[0]["image"]):
            assert vqa(source, QUESTION) == expected
            assert vqa.processor(source, rows["question"]).pixel_values.equal(inputs.pixel_values)


def test_threads_that_share_a_pipeline_get_the_answers_of_one_thread(vqa):
    lists = [[tiny_image(30 * thread + seed) for seed in range(40)] for thread in range(4)]
    expected = [[about(answers) for answers in vqa(images, QUESTION)] for images in lists]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda images: vqa(images, QUESTION), lists)) == expected


def test_a_thread_keeps_a_cached_image_while_another_fills_the_cache(vqa):
    expected = [about(answers) for answers in VQAPipeline(vqa.model, processor=vqa.processor)(IMAGES, QUESTION)]
    vqa(IMAGES[0], QUESTION)
    with ThreadPoolExecutor(1) as pool:

        def let_another_thread_in(*_):
            hook.remove()
            wait([pool.submit(vqa, [tiny_image(seed) for seed in range(10, 50)], QUESTION)], timeout=1)

        hook = vqa.model.image_encoder.register_forward_pre_hook(let_another_thread_in)
        assert vqa(IMAGES, QUESTION) == expected


def test_a_pickled_pipeline_answers_and_carries_no_image(vqa):
    expected = vqa(IMAGES[0], QUESTION)
    copy = pickle.loads(pickle.dumps(vqa))
    assert not copy.recent_images.features
    assert copy(IMAGES[0], QUESTION) == about(expected)


def test_min_score_abstains_and_candidates_restrict(vqa):
    every = vqa(IMAGES[0], QUESTION, top_k=6)
    assert vqa(IMAGES[0], QUESTION, min_score=every[1]["score"]) == every[:2]
    assert vqa(IMAGES[0], QUESTION, min_score=0.99) == []
    chosen = vqa(IMAGES[0], QUESTION, candidate_answers=["Yes", "no."])
    assert chosen == [item for item in every if item["answer"] in ("yes", "no")]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"candidate_answers": ["yes", "perhaps"]}, "perhaps"),
        ({"top_k": 0}, "top_k"),
        ({"min_score": 50}, "min_score"),
        ({"batch_size": 0}, "batch_size"),
        ({"question": " "}, "empty"),
        ({"question": None}, "question"),
        ({"question": "is it " * 16}, "32 tokens"),
        ({"question": "a" * 10**7}, "32 tokens"),
        ({"image": "missing.png"}, "missing.png"),
        ({"image": None}, "image"),
    ],
)
def test_mistakes_are_named(vqa, call, cause):
    with pytest.raises(InputError, match=cause):
        vqa(**{"image": IMAGES[0], "question": QUESTION, **call})


def test_a_long_question_is_cut_only_when_asked(vqa):
    assert vqa(IMAGES[0], "is it " * 99, truncation=True) == vqa(IMAGES[0], "is it " * 15)


def test_each_image_is_encoded_once(vqa, encoded):
    many = [tiny_image(seed) for seed in range(50)]
    vqa(many, QUESTIONS)
    vqa(many[-1].copy(), "which side is it?")
    assert sum(encoded) == 50


@pytest.mark.parametrize("change", ["file", "weight", "weight data", "preprocessing"])
def test_no_stale_answer_after_a_change(vqa, tmp_path, change):
    IMAGES[0].save(path := tmp_path / "scan.png")
    before, weight = vqa(path, QUESTION), vqa.model.image_encoder.backbone.layernorm.weight
    if change == "file":
        IMAGES[1].save(path)
    elif change == "weight":
        with torch.no_grad():
            weight[3] = 9
    elif change == "weight data":
        weight.data.mul_(3)
    else:
        vqa.processor.image_processor.image_mean = [0.1, 0.9, 0.1]
    assert vqa(path, QUESTION) == VQAPipeline(vqa.model, processor=vqa.processor)(path, QUESTION) != before


def test_the_pipeline_function_needs_no_remote_code_with_the_installed_class(vqa, tmp_path):
    vqa.save_pretrained(tmp_path)
    loaded = pipeline("visual-question-answering", model=tmp_path, pipeline_class=VQAPipeline, top_k=2)
    assert loaded(IMAGES[0], QUESTION) == about(vqa(IMAGES[0], QUESTION)[:2])


def test_the_processor_prepares_a_repeated_image_once():
    inputs = tiny_processor()(images=[IMAGES[0], IMAGES[1], IMAGES[0]], text=QUESTIONS[:3], return_tensors="pt")
    assert (len(inputs.pixel_values), inputs.image_index.tolist()) == (2, [0, 1, 0])
    with pytest.raises(InputError, match="2 images for 3 questions"):
        tiny_processor()(images=IMAGES[:2], text=QUESTIONS[:3])


def test_rows_with_an_image_each_carry_no_index_that_stacking_would_spoil():
    inputs = tiny_processor()(IMAGES, QUESTIONS[:3]).to("cpu")
    assert list(inputs) == ["input_ids", "attention_mask", "pixel_values"]
    assert inputs.image_index.tolist() == inputs["image_index"].tolist() == [0, 1, 2]


def test_max_length_pads_and_cuts_only_when_asked():
    processor = tiny_processor()
    assert processor(IMAGES[0], QUESTION, padding="max_length").input_ids.shape == (1, 32)
    assert processor(IMAGES[0], QUESTION, max_length=4, truncation="longest_first").input_ids.shape == (1, 4)
    with pytest.raises(InputError, match="limit of 4 tokens"):
        processor(IMAGES[0], QUESTION, max_length=4, truncation="do_not_truncate")
    with pytest.raises(InputError, match="max_length must be from 3 to 32"):
        processor(IMAGES[0], QUESTION, max_length=33)
