"""The models against the papers' equations, and what is particular to each."""

import plain
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import ANSWERS, BACKBONES, QUESTIONS, tiny_image, tiny_model, tiny_processor
from torch.nn import functional as F
from torch.testing import assert_close
from transformers import AutoModel

from clinvqa import InputError, JointEmbeddingForVQA, Q2ATransformerConfig
from clinvqa.modeling.backbones import train_top_layers
from clinvqa.modeling.losses import answer_loss

LABELS = torch.tensor([0, 5, 2, 3])


@pytest.fixture
def inputs():
    first, second = tiny_image(0), tiny_image(1)
    return tiny_processor()(images=[first, second, second, first], text=QUESTIONS)


@pytest.mark.parametrize(("variant", "equations"), [("q2a", plain.q2atransformer), ("pitvqa", plain.pitvqa_net)])
@pytest.mark.parametrize("gradients", [True, False])
def test_the_model_computes_the_papers_equations(variant, equations, gradients, inputs):
    model = tiny_model(variant)
    expected = equations(model, inputs.pixel_values[inputs.image_index], inputs.input_ids, inputs.attention_mask)
    with torch.set_grad_enabled(gradients):
        assert_close(model(**inputs).logits, expected)


def test_the_asymmetric_loss_is_the_papers(inputs):
    output = tiny_model()(**inputs, labels=LABELS)
    assert_close(output.loss, plain.asymmetric_loss(output.logits, LABELS))


def test_the_asymmetric_loss_survives_extreme_bf16_logits():
    logits = torch.tensor([[-300.0, 300.0], [300.0, -300.0]], dtype=torch.bfloat16, requires_grad=True)
    loss = answer_loss(logits, torch.tensor([0, 0]), Q2ATransformerConfig())
    loss.backward()
    assert loss.item() == 150
    assert logits.grad.isfinite().all()


def test_class_weights_scale_each_questions_loss_and_unknown_answers_have_none(inputs):
    model = tiny_model("joint", class_weights=[2, 1, 1, 1, 1, 0.5])
    output = model(**inputs, labels=torch.tensor([0, 5, -100, -100]))
    losses = F.cross_entropy(output.logits[:2], torch.tensor([0, 5]), reduction="none")
    assert_close(output.loss, (2 * losses[0] + 0.5 * losses[1]) / 2)


def test_label_smoothing_applies_with_either_loss_and_with_class_weights(inputs):
    weights = torch.tensor([2, 1, 1, 3, 1, 0.5])
    model = tiny_model("joint", label_smoothing=0.3, class_weights=weights.tolist())
    output = model(**inputs, labels=LABELS)
    losses = F.cross_entropy(output.logits, LABELS, reduction="none", label_smoothing=0.3)
    assert_close(output.loss, (weights[LABELS] * losses).mean())

    output = tiny_model("q2a", label_smoothing=0.3)(**inputs, labels=LABELS)
    of_each_answer = torch.stack([plain.asymmetric_loss(output.logits, torch.full((4,), n)) for n in range(6)])
    assert_close(output.loss, 0.7 * plain.asymmetric_loss(output.logits, LABELS) + 0.3 * of_each_answer.mean())


def test_the_decoder_learns_from_a_right_answer_that_the_shortlist_missed(inputs):
    model = tiny_model("q2a-shortlist")
    with torch.no_grad():
        model.head.scorer.bias[5] = -20
    model(**inputs, labels=torch.full((4,), 5)).loss.backward()
    assert model.head.classifier.bias.grad[5] < 0


@pytest.mark.parametrize(
    "variant",
    ["q2a", "q2a-shortlist", "q2a-product-all", "q2a-product-inner", "q2a-san", "q2a-ban", "joint-san", "pitvqa"],
)
def test_attention_maps_are_square_and_change_no_answer(variant, inputs):
    model = tiny_model(variant)
    output = model(**inputs, output_attentions=True)
    assert_close(output.logits, model(**inputs).logits)
    for layer in output.attentions:
        assert layer.shape == (4, layer.shape[1], layer.shape[1])
        assert ((layer.sum((1, 2)) > 0) & (layer.sum((1, 2)) < 1.0001)).all()


@torch.no_grad()
def test_inner_layers_follow_the_map_as_their_normalised_means(inputs):
    model = tiny_model("q2a-product", num_inner_layers=1)
    middle = model.image_encoder.backbone(inputs.pixel_values, output_hidden_states=True).hidden_states[1]
    features = model.encode_images(inputs.pixel_values)
    assert features.shape[1] == 1 + 2 * 2 + 1
    assert_close(features[:, -1], F.layer_norm(middle[:, 1:], [16]).mean(1))
    with pytest.raises(InputError, match="timm"):
        tiny_model("q2a-product", num_inner_layers=1, vision_config=BACKBONES["timm"]())


def test_the_product_scales_images_alike_in_training_and_in_answering(inputs):
    model = tiny_model("q2a-product").requires_grad_(False)  # so the backbones have no dropout
    model.product.requires_grad_()
    untrained = model(**inputs).logits
    training = model.train()(**inputs).logits
    assert not torch.allclose(training, untrained)
    assert_close(model.eval()(**inputs).logits, training)


def test_a_new_products_output_starts_at_random_as_the_recipes_were_measured():
    weight = tiny_model("q2a-product").product.output.weight
    assert weight.std().item() == pytest.approx((3 * weight.shape[1]) ** -0.5, rel=0.1)


@pytest.mark.parametrize("field", [{"product_image_norm": 4.0}, {"product_image_offset": 2.0}])
def test_the_products_constants_are_in_the_config(field, inputs, tmp_path):
    tiny_model("q2a-product", **field).save_pretrained(tmp_path)
    logits = AutoModel.from_pretrained(tmp_path)(**inputs).logits
    assert_close(logits, tiny_model("q2a-product", **field)(**inputs).logits)
    assert not torch.allclose(logits, tiny_model("q2a-product")(**inputs).logits)


@pytest.mark.parametrize("field", [{"image_shortcut": True}, {"product_size": 8}])
def test_without_a_shortlist_the_decoder_corrects_the_linear_scorer_on_every_answer(field, inputs):
    model, shortlisted = tiny_model("q2a", **field), tiny_model("q2a", **field, shortlist_size=len(ANSWERS))
    assert model.answer_scorer() is model.head.scorer
    assert_close(model(**inputs).logits, shortlisted(**inputs).logits)


@pytest.mark.parametrize(
    ("variant", "field"),
    [
        ("q2a-linear", {"num_inner_layers": 1}),
        ("q2a-shortlist", {"product_shortcut": True}),
        ("joint", {"grid_size": 2}),
        ("pitvqa-clip", {"grid_size": 2}),
    ],
)
def test_a_part_that_nothing_would_read_is_refused(variant, field):
    with pytest.raises(InputError, match=f"{next(iter(field))} would have no effect"):
        tiny_model(variant, **field)


def test_only_the_top_layers_and_what_follows_them_train():
    backbone = tiny_model("q2a-shortlist").image_encoder.backbone
    train_top_layers(backbone, 1)
    trained = {".".join(name.split(".")[:3]) for name, weight in backbone.named_parameters() if weight.requires_grad}
    assert trained == {"encoder.layer.1", "layernorm.weight", "layernorm.bias"}


def drop_weight(folder, part):
    weights = load_file(folder / "model.safetensors")
    del weights[next(name for name in weights if part in name)]
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "model.safetensors")


def test_backbones_keep_their_weights_and_a_missing_one_is_an_error(tmp_path):
    folders, resnet = (str(tmp_path / "resnet"), str(tmp_path / "bert")), AutoModel.from_config(BACKBONES["resnet"]())
    resnet.save_pretrained(folders[0])
    AutoModel.from_config(BACKBONES["bert"]()).save_pretrained(folders[1])
    drop_weight(tmp_path / "bert", "pooler")  # never used, so no loss
    model = JointEmbeddingForVQA.from_backbones(*folders, answers=ANSWERS)
    assert_close(model.image_encoder.backbone.state_dict(), resnet.state_dict())
    assert str(tmp_path) not in model.config.to_json_string()

    drop_weight(tmp_path / "bert", "word_embeddings")
    with pytest.raises(InputError, match="word_embeddings"):
        JointEmbeddingForVQA.from_backbones(*folders, answers=ANSWERS)


def test_a_checkpoint_that_lacks_a_weight_is_refused(tmp_path):
    tiny_model().save_pretrained(tmp_path)
    drop_weight(tmp_path, "head.embeddings")
    with pytest.raises(InputError, match=r"head\.embeddings"):
        AutoModel.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    "fields",
    [
        {"fusion": "sum"},
        {"format_version": 3},
        {"label_smoothing": 1.0},
        {"num_fusion_heads": 5},
        {"shortlist_size": 0},
    ],
)
def test_a_config_that_cannot_work_is_refused(fields):
    with pytest.raises(InputError):
        Q2ATransformerConfig(**fields)
