"""What every architecture and variant must do."""

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from alone import run_without_clinvqa
from tiny import ANSWERS, QUESTIONS, VARIANTS, WORDS, tiny_image, tiny_model, tiny_processor
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForVisualQuestionAnswering, Trainer, TrainingArguments

from clinvqa import InputError, VQAPipeline

IMAGES = [tiny_image(seed) for seed in range(2)]
# The same question has another answer on the other image, so both inputs are needed.
ROWS = [
    {"image": image, "question": question, "label": (place + 2 * number) % len(ANSWERS)}
    for place, question in enumerate(QUESTIONS[:3])
    for number, image in enumerate(IMAGES)
]
DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@pytest.fixture(params=VARIANTS)
def model(request):
    return tiny_model(request.param).to(DEVICE)


def batch(rows=ROWS):
    return {name: tensor.to(DEVICE) for name, tensor in tiny_processor().collate(rows).items()}


def logits(model, **inputs):
    with torch.no_grad():
        return model(**inputs).logits


def test_memorises_a_tiny_set_in_a_plain_accelerate_loop(model):
    AcceleratorState._reset_state(reset_partial_state=True)
    accelerator, inputs = Accelerator(), batch()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 3e-3))
    for step in range(400):
        accelerator.backward(model.train()(**inputs).loss)
        optimizer.step()
        optimizer.zero_grad()
        if step % 10 == 9 and logits(model.eval(), **inputs).argmax(1).equal(inputs["labels"]):
            return
    pytest.fail("not memorised")


def test_a_plain_trainer_trains_it_and_restores_its_best_epoch(model, tmp_path):
    args = TrainingArguments(
        tmp_path,
        num_train_epochs=2,
        learning_rate=1e-2,
        per_device_train_batch_size=5,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="rank",
        remove_unused_columns=False,
        dataloader_pin_memory=False,
    )
    ranks, before = iter([2, 1]), logits(model, **batch())
    Trainer(model, args, tiny_processor().collate, ROWS, ROWS, compute_metrics=lambda _: {"rank": next(ranks)}).train()
    first_epoch = AutoModel.from_pretrained(tmp_path / "checkpoint-2")
    assert_close(model.state_dict(), first_epoch.state_dict(), rtol=0, atol=0, check_device=False)
    assert not torch.allclose(logits(model.eval(), **batch()), before)


def test_every_parameter_gets_a_gradient(model):
    model.train()(**batch()).loss.backward()
    without = [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()]
    assert without == []


@pytest.mark.parametrize("published_names", [False, True])
def test_save_and_load_give_the_same_logits(model, tmp_path, published_names):
    model.save_pretrained(tmp_path, save_original_format=published_names)
    loaded = AutoModelForVisualQuestionAnswering.from_pretrained(tmp_path).to(DEVICE)
    assert_close(logits(loaded, **batch()), logits(model, **batch()))


def test_answers_depend_on_neither_batch_nor_padding_nor_labels(model):
    inputs = batch()
    together = logits(model, **inputs)
    assert_close(torch.cat([logits(model, **batch([row])) for row in ROWS]), together, atol=1e-4, rtol=1e-3)
    assert_close(logits(model, **inputs | {"labels": None}), together)
    other_padding = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, 7)
    assert_close(logits(model, **inputs | {"input_ids": other_padding}), together)


def test_a_large_batch_of_mixed_lengths_gives_each_question_its_own_answer(model):
    assert_close(logits(model, **batch(ROWS * 12)), logits(model, **batch()).repeat(12, 1), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_large_batch_of_mixed_or_repeated_questions_gives_what_small_ones_give(model, repeats):
    rows = [row | {"question": f"{word} {row['question']}"} for word in WORDS.split()[:12] for row in ROWS[::2]]
    rows = [row | {"image": image} for image in IMAGES[:repeats] for row in rows]

    @torch.backends.cudnn.flags(enabled=False)  # cuDNN's LSTM has no backward pass outside training
    def outcome(parts):
        outputs = [model(**batch(part)) for part in parts]
        loss = sum(output.loss for output in outputs) / len(parts)
        return torch.cat([output.logits for output in outputs]), torch.autograd.grad(loss, list(model.parameters()))

    small = [rows[start : start + 18] for start in range(0, len(rows), 18)]
    assert_close(outcome([rows]), outcome(small), atol=1e-4, rtol=1e-3)


def test_a_batch_of_one_trains(model):
    model.train()(**batch(ROWS[:1])).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_cached_features_and_pixels_agree(model):
    inputs = batch()
    expected = model(**inputs).logits
    with torch.no_grad():
        inputs["image_features"] = model.encode_images(inputs.pop("pixel_values"))
        words = model.encode_questions(**{name: x for name, x in inputs.items() if name != "labels"})
    assert_close(logits(model, **inputs, question_features=words), expected, atol=1e-4, rtol=1e-3)


def test_bf16_stays_finite(model):
    with torch.autocast(DEVICE.type, torch.bfloat16):
        loss = model.train()(**batch()).loss
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert logits(model.eval().bfloat16(), **batch()).isfinite().all()


def test_new_answers_are_added_and_known_ones_keep_their_weights(model, tmp_path):
    model.with_answers(["yes", "mri"]).save_pretrained(tmp_path)
    grown = AutoModel.from_pretrained(tmp_path).to(DEVICE)
    assert list(grown.config.id2label.values()) == [*ANSWERS, "mri"]
    assert logits(grown, **batch()).shape == (len(ROWS), len(ANSWERS) + 1)
    for name, weight in model.named_parameters():
        assert_close(grown.get_parameter(name)[: len(weight)], weight, rtol=0, atol=0)


def test_a_blind_model_ignores_the_image(model):
    model.config.use_image = False
    answers = logits(model, **batch(ROWS[:2]))
    assert_close(answers[0], answers[1])


def test_an_image_is_needed(model):
    with pytest.raises(InputError, match="pixel_values"):
        model(batch()["input_ids"])


def test_remote_code_gives_the_same_logits_without_clinvqa_and_saves_again(tmp_path):
    IMAGES[0].save(tmp_path / "scan.png")
    for variant in VARIANTS:
        VQAPipeline(tiny_model(variant), processor=tiny_processor(), device="cpu").save_pretrained(tmp_path / variant)
    run_without_clinvqa(
        f"""
        import torch
        from transformers import AutoModel, AutoProcessor, pipeline
        results = {{}}
        for variant in {list(VARIANTS)}:
            AutoModel.from_pretrained(variant, trust_remote_code=True).save_pretrained("again-" + variant)
            AutoProcessor.from_pretrained(variant, trust_remote_code=True).save_pretrained("again-" + variant)
            vqa = pipeline("visual-question-answering", model="again-" + variant, trust_remote_code=True, device="cpu")
            results[variant] = vqa.model(**vqa.processor(images="scan.png", text={QUESTIONS})).logits.detach()
        torch.save(results, "logits.pt")
        """,
        tmp_path,
    )
    inputs = tiny_processor()(images=IMAGES[0], text=QUESTIONS)
    expected = {variant: logits(tiny_model(variant), **inputs) for variant in VARIANTS}
    assert_close(torch.load(tmp_path / "logits.pt"), expected, atol=1e-4, rtol=1e-3)
