"""Real backbones and real data. Those marked `slow` take minutes."""

import json

import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image
from tiny import QUESTIONS, tiny_image
from transformers import BlipForQuestionAnswering

from clinvqa import JointEmbeddingForVQA, PitVQANetForVQA, Q2ATransformerForVQA, VQAProcessor
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import read_dataset
from clinvqa.explanation.grad_cam import GradCAM
from clinvqa.ready import PACKAGED

BLIP, VGG = "Salesforce/blip-vqa-base", "timm/vgg16.tv_in1k"
SIGLIP, MINILM = "google/siglip-base-patch16-224", "sentence-transformers/all-MiniLM-L6-v2"


@torch.no_grad()
def test_the_grounded_embedding_is_that_of_transformers_own_blip():
    model = PitVQANetForVQA.from_backbones(BLIP, BLIP, "distilbert/distilgpt2", answers=["no", "yes"]).eval()
    inputs = VQAProcessor.from_backbones(BLIP, BLIP)(images=tiny_image(0), text=QUESTIONS)
    ours = model.encode_questions(inputs.input_ids, inputs.attention_mask, model.encode_images(inputs.pixel_values))

    blip, theirs = BlipForQuestionAnswering.from_pretrained(BLIP), []
    blip.text_encoder.register_forward_hook(lambda module, arguments, output: theirs.append(output[0]))
    pixel_values = inputs.pixel_values[inputs.image_index]
    blip(
        inputs.input_ids,
        pixel_values,
        attention_mask=inputs.attention_mask,
        decoder_input_ids=inputs.input_ids[:, :1],
        interpolate_pos_encoding=True,
    )
    words = inputs.attention_mask.bool()
    torch.testing.assert_close(ours[words], theirs[0][words], atol=1e-4, rtol=1e-3)


def test_the_packaged_model_reads_the_plane_of_unseen_scans_with_no_training(real_data, capsys):
    rows = read_dataset(DataArguments(str(real_data / "vqa-med-2019")))["validation"].to_pandas()
    rows = rows[rows["category"] == "plane"].assign(plane=rows["answers"].str[0])
    rows = rows[rows["plane"].isin(["axial", "sagittal", "coronal"])].groupby("plane").head(10)
    answers = load_pipeline()(rows["image"].tolist(), "In which plane was this taken?", top_k=1)
    assert (rows["plane"] == [best["answer"] for (best,) in answers]).mean() >= 0.7
    main(["ask", rows["image"].iloc[0], "In which plane was this taken?", "--json"])
    assert json.loads(capsys.readouterr().out)["answers"][0]["answer"] == answers[0][0]["answer"]
    assert sum(path.stat().st_size for path in PACKAGED.iterdir()) <= 20e6


def test_the_packaged_model_is_consistent_on_the_sample_and_declines_the_rest(capsys):
    asked = [
        "Is this the abdomen?",
        "Is it something other than the abdomen?",
        "Axial or coronal?",
        "Is there a tumor?",
    ]
    main(["ask", "sample", *asked, "--json"])
    best = [json.loads(line)["answers"][0]["answer"] for line in capsys.readouterr().out.splitlines()]
    assert best == ["yes", "no", "axial", "cannot answer"]
    assert "unlike" in load_pipeline()(load_sample_image("flower.jpg"), "Is this a CT?")[0]["reason"]


def test_a_siglip_map_peaks_on_the_lesion():
    """The evidence is whatever sets the image's features apart from those of the same image without its lesion."""
    model = Q2ATransformerForVQA.from_backbones(
        SIGLIP, MINILM, answers=["no", "yes"], head="linear", image_shortcut=True, num_inner_layers=4
    )
    processor, encoder = VQAProcessor.from_backbones(SIGLIP, MINILM), model.image_encoder.eval().requires_grad_(False)
    healthy = Image.new("L", (224, 224))
    ImageDraw.Draw(healthy).ellipse((16, 16, 208, 208), fill=110)
    without = model.eval().encode_images(processor.pixel_values([healthy]))
    for row, column in [(4, 4), (6, 10), (10, 7)]:
        ImageDraw.Draw(image := healthy.copy()).circle((16 * column + 8, 16 * row + 8), 9, fill=230)
        cam = GradCAM(encoder, processor.pixel_values([image]))
        heat = cam.heat(lambda features: (features - without)[:, 0].square().sum(1), net=False)
        assert divmod(int(heat.argmax()), 14) == (row, column)


@pytest.mark.slow
def test_vgg_loses_its_dense_layers_under_san(tmp_path):
    fields = {"answers": ["no", "yes"], "question_encoder": "lstm"}
    for fusion, shape, dense in (("concat", (1, 1, 4096), True), ("san", (1, 50, 512), False)):
        model = JointEmbeddingForVQA.from_backbones(VGG, fusion=fusion, **fields)
        assert model.encode_images(torch.zeros(1, 3, 224, 224)).shape == shape
        model.save_pretrained(tmp_path)
        assert any("fc1" in name for name in load_file(tmp_path / "model.safetensors")) == dense


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("q2a-paper", "--max_steps 60 --radam false --learning_rate 4e-5 --dropout 0 --adam_beta2 0.95"),
        ("pitvqa-paper", "--max_steps 20 --learning_rate 1e-3 --backbone_learning_rate 2e-5"),
        ("joint-paper", "--max_steps 25 --learning_rate 1e-3 --backbone_learning_rate 2e-5"),
    ],
)
def test_a_paper_recipe_memorises_16_real_examples(real_data, tmp_path, recipe, flags):
    """At a higher learning rate than the paper's, which is set for tens of thousands of steps."""
    rows = (
        read_dataset(DataArguments(str(real_data / "vqa-rad")))["train"]
        .to_pandas()
        .drop_duplicates(["image", "question"])
    )
    rows = rows[rows.groupby("image")["image"].transform("size") >= 4].sort_values("image", kind="stable")
    rows = rows.groupby("image").head(4).head(16)[["image", "question", "answers"]]
    (table := tmp_path / "table").mkdir()
    for split in ("train", "validation", "test"):
        rows.to_json(table / f"{split}.jsonl", orient="records", lines=True)
    quick = "--do_train --per_device_train_batch_size 16 --eval_strategy no --save_strategy no"
    main(f"train --recipe {recipe} --dataset {table} --output_dir {tmp_path}/out {quick} {flags}".split())
    figures = json.loads((tmp_path / "out" / "all_results.json").read_text())
    assert (figures["eval_samples"], figures["eval_accuracy"]) == (16, 1)
