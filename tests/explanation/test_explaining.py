import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from tiny import ANSWERS, BACKBONES, VARIANTS, tiny_image, tiny_model, tiny_processor

from clinvqa import InputError, VQAPipeline
from clinvqa.cli import main
from clinvqa.explanation import Explainer, explain
from clinvqa.explanation.drawing import overlay
from clinvqa.explanation.grad_cam import GradCAM
from clinvqa.explanation.words import word_weights
from clinvqa.modeling.image_encoder import ImageEncoder

QUESTION = "is there a lesion?"


def pipeline(variant="q2a-shortlist", **fields):
    return VQAPipeline(tiny_model(variant, **fields), processor=tiny_processor())


def state(model):
    hooks = [len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules()]
    return hooks, [(weight.requires_grad, weight.grad) for weight in model.parameters()], torch.is_grad_enabled()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_model_is_explained_and_left_as_it_was(variant, frozen):
    vqa, image = pipeline(variant), tiny_image(0)
    vqa(tiny_image(1), QUESTION)  # transformers adds hooks of its own when it first gives hidden states
    before = state(vqa.model.requires_grad_(not frozen))
    explainer = Explainer(vqa, image)
    best, other = (explainer.explain(QUESTION, answer) for answer in (None, vqa(image, QUESTION)[-1]["answer"]))
    assert state(vqa.model) == before
    assert {"answer": best.answer, "score": pytest.approx(best.score, abs=1e-4)} == vqa(image, QUESTION)[0]
    assert other.score < best.score
    assert [word for word, _ in best.words] == QUESTION.split()
    if best.heat.size > 1:  # the tiny timm network ends in a single cell
        assert best.heat.max() == 1
        assert not np.allclose(best.heat, other.heat)


@pytest.mark.parametrize("architecture", ["vgg11", "test_vit", "test_convnext"])
def test_timm_backbones(architecture):
    size = {"test_vit": {"model_args": {"img_size": 64}}}.get(architecture, {})
    vqa = pipeline("joint-san", vision_config=tf.TimmWrapperConfig(architecture=architecture, **size))
    vqa.processor.image_processor = tf.ViTImageProcessor(size={"height": 64, "width": 64})
    heat = explain(vqa, tiny_image(0), QUESTION).heat
    assert heat.shape == ((2, 2) if architecture == "test_convnext" else (4, 4))
    assert heat.max() == 1


@pytest.mark.parametrize(
    ("backbone", "is_vit"),
    [
        *((BACKBONES[name], True) for name in ("vit", "dinov2", "siglip", "blip_vision", "clip_vision")),
        *((BACKBONES[name], False) for name in ("swin", "resnet", "timm")),
        (lambda: tf.TimmWrapperConfig(architecture="test_vit", model_args={"img_size": 32}), True),
        (lambda: tf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]), False),
        (lambda: tf.ConvNextConfig(num_stages=3, hidden_sizes=[8, 8, 8], depths=[1, 1, 1]), False),
    ],
)
def test_a_vit_is_told_from_a_backbone_with_stages(backbone, is_vit):
    encoder = ImageEncoder(backbone(), grid_size=None).eval()
    assert GradCAM(encoder, tiny_processor().pixel_values([tiny_image(0)])).is_vit == is_vit


def test_a_claim_is_explained_by_its_fact_and_a_strange_question_is_declined():
    vqa = pipeline(facts=[{"name": "side", "question": "which side?", "values": ["left", "right"]}])
    image = tiny_image(0)
    left, claim = explain(vqa, image, "which side?", "left"), explain(vqa, image, "Is this left?", "yes")
    assert claim.heat.any()
    assert np.allclose(claim.heat, left.heat)
    assert claim.score == pytest.approx(left.score)
    assert claim.words == []

    declined, forced = (explain(vqa, image, "Do you like pizza?", decline=decline) for decline in (True, False))
    assert (declined.answer, declined.peak, declined.words) == ("cannot answer", None, [])
    assert declined.reason == vqa(image, "Do you like pizza?")[0]["reason"]
    assert (forced.answer in ANSWERS, forced.reason, forced.heat.max()) == (True, "", 1)


@pytest.mark.parametrize("variant", ["q2a-linear", "q2a-san", "q2a"])
@pytest.mark.parametrize("net", [False, True])
def test_heat_lies_on_the_cell_that_is_read(variant, net):
    encoder = tiny_model(variant).image_encoder
    cam = GradCAM(encoder, tiny_processor().pixel_values([tiny_image(1)]))
    cells = cam.features.detach()[0, 1:]
    cell = 4 * 1 + 2  # row 1, column 2 of 4 × 4
    heat = cam.heat(lambda features: features[:, 1 + cell] @ (cells[cell] - cells.mean(0)), net)
    assert heat.shape == (4, 4)
    assert heat.argmax() == cell


def test_the_map_is_finer_than_the_grid_and_works_in_any_mode():
    vqa = pipeline(grid_size=2)
    expected = explain(vqa, tiny_image(0), QUESTION).heat
    assert expected.shape == (4, 4)
    with torch.inference_mode():
        assert np.allclose(explain(vqa, tiny_image(0), QUESTION).heat, expected)
    vqa.model.to(torch.bfloat16)
    assert explain(vqa, tiny_image(0), QUESTION).heat.max() == 1


def test_a_model_that_ignores_the_image_has_no_peak():
    explanation = explain(pipeline(use_image=False), tiny_image(0), QUESTION)
    assert explanation.peak is None
    assert "No region" in explanation.caption


def test_an_image_is_encoded_once():
    vqa, image, encodings = pipeline(), tiny_image(0), []
    vqa.model.image_encoder.register_forward_hook(lambda *_: encodings.append(1))
    vqa(image, QUESTION)
    explain(vqa, image, QUESTION, method="attention")
    assert len(encodings) == 1
    explainer = Explainer(vqa, tiny_image(1))
    for method in ("grad-cam", "attention", "hirescam", "grad-cam"):
        explainer.explain(QUESTION, method=method)
    assert len(encodings) == 2


def test_attention_is_the_models_own():
    vqa, image = pipeline(), tiny_image(0)
    with torch.no_grad():
        output = vqa.model(**vqa.processor(image, QUESTION).to(vqa.device), output_attentions=True)
    listed = output.answer_attentions[0].sum((1, 2))
    for options, expected in [
        ({"answer": ANSWERS[listed.argmax()]}, output.answer_attentions[0, listed.argmax()]),
        ({"answer": ANSWERS[listed.argmin()]}, output.attentions[-1][0]),  # off the shortlist
        ({"layer": 0}, output.attentions[0][0]),
    ]:
        heat = Explainer(vqa, image).explain(QUESTION, method="attention", **options).heat
        assert np.allclose(heat, (expected / expected.max()).cpu(), atol=1e-4)


def test_a_word_weighs_what_is_lost_without_it():
    def evidence(questions):
        return torch.tensor([2.0 * ("mass" in text) - ("left" in text) + ("?" in text) for text in questions])

    assert word_weights("Any left mass?", evidence) == [("Any", 0), ("left", -1), ("mass?", 2)]
    assert len(explain(pipeline(), tiny_image(0), "lesion").words) == 1


def test_the_overlay_stretches_over_any_shape():
    heat = np.zeros((4, 4), np.float32)
    heat[1, 2] = 1
    pixels = np.asarray(overlay(Image.new("RGB", (400, 80)), heat)).sum(2)
    rows, columns = np.nonzero(pixels == pixels.max())
    assert (rows.mean(), columns.mean()) == pytest.approx((29.5, 249.5), abs=2)
    assert not pixels[:, :50].any()


@pytest.mark.parametrize(
    ("variant", "options", "message"),
    [
        ("q2a", {"answer": "maybe"}, "does not know"),
        ("q2a", {"method": "lime"}, "must be one of"),
        ("q2a", {"layer": 0}, "attention method only"),
        ("q2a", {"method": "attention", "layer": 9}, "layers 0 to"),
        ("joint", {"method": "attention"}, "no attention"),
    ],
)
def test_mistakes_are_named(variant, options, message):
    with pytest.raises(InputError, match=message):
        Explainer(pipeline(variant), tiny_image(0)).explain(QUESTION, **options)


def test_the_command(tmp_path, capsys):
    pipeline().save_pretrained(tmp_path)
    image, output = tmp_path / "scan.png", tmp_path / "new" / "why.png"
    tiny_image(0, (300, 40)).save(image)
    command = ["explain", str(image), r"is $\oops{$ a lesion?", "--model", str(tmp_path), "--answer", "Left"]
    main([*command, "--output", str(output)])
    assert "→ left (" in capsys.readouterr().out
    assert Image.open(output).format == "PNG"
    for bad, message in [(image, "would overwrite"), (tmp_path / "why.txt", "must end in")]:
        with pytest.raises(SystemExit, match="2"):
            main([*command, "--output", str(bad)])
        assert message in capsys.readouterr().err
