"""Every variant works as code that was written for transformers' own models expects."""

from itertools import cycle

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from tiny import ANSWERS, QUESTIONS, VARIANTS, tiny_image, tiny_model, tiny_processor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils.data import default_collate
from transformers import AutoModel, Trainer, TrainingArguments, default_data_collator

from clinvqa import InputError
from clinvqa.modeling.backbones import train_top_layers

IMAGES = [tiny_image(seed) for seed in range(4)]
LABELS = torch.tensor([0, 5, 2, 3])
PROCESSOR = tiny_processor()
INPUTS = PROCESSOR(IMAGES, QUESTIONS)
QUICKLY_EXPORTED = ("q2a-product", "pitvqa", "joint-lstm")  # each takes seconds, so the others run with the slow tests


@pytest.fixture(params=VARIANTS)
def model(request):
    return tiny_model(request.param)


def close(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-3)


@pytest.fixture(scope="module")
def stacked_rows():
    """The same four rows, encoded apart in each of the usual ways, and stacked."""
    options = {"padding": "max_length", "max_length": 16, "truncation": True}
    one_by_one = [PROCESSOR(image, question, **options) for image, question in zip(IMAGES, QUESTIONS, strict=True)]
    places = [3, 3, 1, 0, 2, 1]  # a batch of `map` repeats an image, and the loader draws from several batches
    mapped = Dataset.from_dict({"place": places}).map(
        lambda rows: PROCESSOR([IMAGES[n] for n in rows["place"]], [QUESTIONS[n] for n in rows["place"]], **options),
        batched=True,
        batch_size=3,
        remove_columns="place",
        new_fingerprint="rows",
    )
    return [
        default_collate([{name: value[0] for name, value in row.items()} for row in one_by_one]),
        default_data_collator([mapped[row] for row in (3, 2, 4, 1)]),
    ]


@torch.no_grad()
def test_rows_that_were_encoded_apart_keep_their_own_images(model, stacked_rows):
    expected = model(**INPUTS).logits
    for batch in stacked_rows:
        assert batch["input_ids"].shape == (4, 16)
        close(model(**batch).logits, expected)


def test_batches_that_were_joined_or_stacked_wrongly_are_refused():
    model, parts = tiny_model("joint"), [PROCESSOR(image, QUESTIONS) for image in IMAGES]
    with pytest.raises(InputError, match="max_length"):
        model(**{name: torch.cat([part[name] for part in parts]) for name in parts[0]})
    with pytest.raises(InputError, match=r"take \[0\]"):
        model(**default_collate([dict(PROCESSOR(image, QUESTIONS[0])) for image in IMAGES]))


@torch.no_grad()
def test_the_usual_keywords_and_label_vectors(model):
    expected = model(**INPUTS, labels=LABELS, return_dict=True)
    assert_close(model(**INPUTS, labels=LABELS, return_dict=False), (expected.loss, expected.logits))

    of_vilt = {"token_type_ids": torch.zeros_like(INPUTS.input_ids), "pixel_mask": torch.ones(4, 32, 32)}
    output = model(**INPUTS, **of_vilt, labels=F.one_hot(LABELS, 6).float(), output_hidden_states=True)
    assert_close((output.loss, output.logits), (expected.loss, expected.logits))
    assert [(states.ndim, len(states)) for states in output.hidden_states] == [(3, 4), (3, 4)]

    embedded = {**INPUTS, "input_ids": None, "inputs_embeds": model.get_input_embeddings()(INPUTS.input_ids)}
    if model.config.text_config.model_type == "clip_text_model":
        with pytest.raises(InputError, match="inputs_embeds"):
            model(**embedded)
    else:
        close(model(**embedded).logits, expected.logits)
        assert_close(embedded["inputs_embeds"], model.get_input_embeddings()(INPUTS.input_ids))


@pytest.mark.parametrize(
    "keyword", [{"label": LABELS}, {"pixel_mask": torch.zeros(4, 32, 32)}, {"labels": torch.eye(4, 5)}]
)
def test_a_keyword_that_cannot_be_obeyed_is_refused(keyword):
    with pytest.raises(InputError, match=next(iter(keyword))):
        tiny_model("joint")(**INPUTS, **keyword)


@torch.no_grad()
def test_new_words_and_a_new_head_survive_saving(model, tmp_path):
    expected = model(**INPUTS).logits
    model.resize_token_embeddings(40, mean_resizing=False)
    model.config.class_weights = [1.0] * len(ANSWERS)
    model.save_pretrained(tmp_path)
    close(AutoModel.from_pretrained(tmp_path)(**INPUTS).logits, expected)

    answers = dict(enumerate("abcdefgh"))
    renewed = AutoModel.from_pretrained(tmp_path, id2label=answers, ignore_mismatched_sizes=True)
    output = renewed(**INPUTS, labels=LABELS + 2)
    assert output.logits.shape == (4, 8)
    assert output.loss.isfinite()


@pytest.mark.parametrize(("variant", "task_type"), list(zip(VARIANTS, cycle(["QUESTION_ANS", "SEQ_CLS", None]))))
def test_a_lora_adapter_trains_and_gives_the_same_logits_when_loaded(variant, task_type, tmp_path):
    tuned = get_peft_model(tiny_model(variant), LoraConfig(target_modules="all-linear", task_type=task_type, r=2))
    before = tuned.eval()(**INPUTS).logits
    tuned.train()(**INPUTS, labels=LABELS).loss.backward()
    torch.optim.Adam([weight for weight in tuned.parameters() if weight.requires_grad], 0.05).step()
    after = tuned.eval()(**INPUTS).logits
    assert not torch.allclose(after, before)

    tuned.save_pretrained(tmp_path)
    loaded = PeftModel.from_pretrained(tiny_model(variant), tmp_path)
    assert_close(loaded.eval()(**INPUTS).logits, after)


def test_trainer_averages_the_batches_that_it_accumulates(tmp_path):
    rows = [{"image": IMAGES[n], "question": QUESTIONS[n], "label": n} for n in range(4)]
    model = tiny_model("q2a-linear").requires_grad_(False)
    model.head.requires_grad_()
    expected = model(**PROCESSOR.collate(rows)).loss.item()
    options = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "max_steps": 1, "use_cpu": True}
    args = TrainingArguments(tmp_path, remove_unused_columns=False, save_strategy="no", **options)
    assert Trainer(model, args, PROCESSOR.collate, rows).train().training_loss == pytest.approx(expected, abs=1e-4)


def gradients_and_saved_size(model):
    sizes = []

    def count(tensor):
        sizes.append(tensor.numel())
        return tensor

    torch.manual_seed(0)
    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        loss = model.train()(**INPUTS, labels=LABELS).loss
    model.zero_grad()
    loss.backward()
    return {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}, sum(sizes)


@pytest.mark.filterwarnings("ignore:.*checkpointing.* is deprecated")
def test_checkpointing_saves_memory_and_changes_no_gradient(model):
    for backbone in model.backbones().values():
        train_top_layers(backbone, 1)
    statistics = {name: value.clone() for name, value in model.state_dict().items()}

    expected, plain_size = gradients_and_saved_size(model)
    model.load_state_dict(statistics)
    model.gradient_checkpointing_enable({"use_reentrant": True})
    gradients, size = gradients_and_saved_size(model)
    close(gradients, expected)
    assert size < plain_size


@pytest.mark.parametrize("variant", ["joint", "joint-lstm"])
def test_only_the_batch_norms_that_train_learn_statistics(variant):
    model = tiny_model(variant)
    backbone = model.image_encoder.backbone
    train_top_layers(backbone, 1)
    model.train()(**INPUTS)
    norms = [module for module in backbone.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    assert {(norm.weight.requires_grad, int(norm.num_batches_tracked)) for norm in norms} == {(False, 0), (True, 1)}


class AsOnMPS(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is F.adaptive_avg_pool2d:
            assert args[0].shape[-1] % result.shape[-1] == 0, "MPS pools only sizes that divide"
        assert getattr(result, "dtype", None) != torch.float64, "MPS has no float64"
        return result


@pytest.mark.parametrize("variant", ["q2a-product-inner", "pitvqa", "joint-san"])
def test_a_map_of_any_size_is_pooled_with_what_apple_silicon_has(variant):
    model = tiny_model(variant, grid_size=3)
    with AsOnMPS():
        model.train()(**INPUTS, labels=LABELS).loss.backward()
    encoder = model.eval().image_encoder
    pooled = encoder.unpack(encoder(INPUTS.pixel_values)).regions
    encoder.grid_size = None
    whole = encoder.unpack(encoder(INPUTS.pixel_values)).regions.mT.unflatten(2, (4, 4))
    assert_close(pooled, F.adaptive_avg_pool2d(whole, 3).flatten(2).mT)


@pytest.mark.parametrize(
    "variant", [pytest.param(name, marks=() if name in QUICKLY_EXPORTED else pytest.mark.slow) for name in VARIANTS]
)
@torch.no_grad()
def test_an_export_takes_any_batch_size(variant):
    model, names = tiny_model(variant), ("input_ids", "attention_mask", "pixel_values")
    example = tuple(INPUTS[name] for name in names)
    exported = torch.export.export(model, example, dynamic_shapes=({0: torch.export.Dim.DYNAMIC},) * 3).module()
    larger = [torch.cat([tensor] * 9) for tensor in example]
    close(exported(*larger).logits, model(*larger).logits)


@torch.no_grad()
def test_onednn_is_used_only_where_it_is_enabled_and_present(monkeypatch):
    model = tiny_model("q2a-linear")
    expected = model(**INPUTS).logits

    class Operators:
        """torch.ops.mkldnn, without the private operator."""

    monkeypatch.setattr(torch.ops, "mkldnn", Operators)
    close(model(**INPUTS).logits, expected)
    Operators._linear_pointwise = lambda *_: pytest.fail("oneDNN is switched off")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    close(model(**INPUTS).logits, expected)
