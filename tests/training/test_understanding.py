"""Models trained on labels or on free-form questions know what they were trained for."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from alone import run_without_clinvqa
from PIL import Image
from tiny import tiny_model, tiny_processor
from transformers import AutoModel

import clinvqa
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.explanation import explain

FACTS = {"dx": {"values": {"mel": ["melanoma"], "nv": ["naevus"], "unsure": []}, "groups": {"cancer": ["mel"]}}}
STRANGE = Image.new("RGB", (32, 32), (0, 0, 255))


def scan(number):
    """Red for an even number, and green for an odd one."""
    pixels = np.random.default_rng(number).integers(60, size=(4, 4, 3)) + np.roll([160, 0, 0], number % 2)
    return Image.fromarray(pixels.astype(np.uint8)).resize((32, 32))


@pytest.fixture(scope="module")
def labels():
    return pd.DataFrame({"image": list(map(scan, range(60))), "dx": ["mel", "nv"] * 30, "mrn": range(770100, 770160)})


@pytest.fixture(scope="module")
def learn(workshop, tmp_path_factory):
    def run(data, **flags):
        flags = {"recipe": workshop / "tiny.yaml", "num_train_epochs": 4} | flags
        return clinvqa.train(data, output_dir=tmp_path_factory.mktemp("model"), **flags)

    return run


@pytest.fixture(scope="module")
def on_labels(learn, labels):
    return learn(labels, facts=FACTS)


def best(answers):
    return [ranked[0]["answer"] for ranked in answers]


def test_each_architecture_learns_labels_and_answers_any_wording_without_clinvqa(
    on_labels, learn, labels, workshop, tmp_path
):
    shared = {"facts": FACTS, "recipe": "blank", "image_size": 32, "learning_rate": 0.01, "num_train_epochs": 6}
    joint = learn(
        labels, architecture="joint-embedding", image_backbone=workshop / "dinov2", question_encoder="lstm", **shared
    )
    clinvqa.VQAPipeline(tiny_model("pitvqa"), processor=tiny_processor()).save_pretrained(tmp_path / "pitvqa")
    del shared["image_size"]
    pitvqa = learn(labels, model_name_or_path=tmp_path / "pitvqa", **shared | {"num_train_epochs": 12})
    scan(100).save(tmp_path / "red.png")
    STRANGE.save(tmp_path / "blue.png")
    run_without_clinvqa(
        f"""
        import json
        from transformers import pipeline
        asked = ["What is this?", "Is it cancer?", "Can we exclude melanoma?", "Mole or melanoma?", "Is it raised?"]
        results = []
        for folder in {[run.output_dir for run in (on_labels, joint, pitvqa)]}:
            vqa = pipeline("visual-question-answering", model=folder, trust_remote_code=True)
            results.append([*vqa("red.png", asked), vqa("blue.png", asked[0])])
        json.dump(results, open("answers.json", "w"))
        """,
        tmp_path,
    )
    for answers in json.loads((tmp_path / "answers.json").read_text()):
        assert best(answers) == ["melanoma", "yes", "no", "melanoma", "cannot answer", "cannot answer"]
        assert "unlike" in answers[-1][0]["reason"]


@pytest.mark.parametrize("backbone", ["dinov2", "resnet"])
def test_tuning_the_image_encoder_leaves_strange_images_strange(learn, labels, workshop, backbone):
    flags = {"facts": FACTS, "image_backbone": workshop / backbone, "image_size": 32}
    frozen = learn(labels, max_steps=1, **flags).pipeline
    tuned = learn(labels, train_image_layers=-1, backbone_learning_rate=0.02, **flags)
    further = learn(labels, model_name_or_path=tuned.output_dir, max_steps=1)
    for vqa in (load_pipeline(tuned.output_dir), further.pipeline):
        assert vqa.model.config.image_distance_limit == pytest.approx(
            frozen.model.config.image_distance_limit, rel=0.05
        )
        assert "unlike" in explain(vqa, STRANGE, "Is it cancer?").reason
        assert explain(vqa, scan(100), "Is it cancer?").answer == vqa(scan(100), "Is it cancer?")[0]["answer"] == "yes"


def test_tuning_the_top_layers_keeps_only_those_untuned(learn, labels, workshop):
    flags = {"facts": FACTS, "backbone_learning_rate": 0.02}
    top = learn(labels, train_image_layers=1, **flags)
    vqa = load_pipeline(top.output_dir)
    assert vqa.model.config.reference_depth == 1
    assert best(vqa([STRANGE, scan(100)], "Is it cancer?")) == ["cannot answer", "yes"]
    whole = learn(labels, model_name_or_path=top.output_dir, train_image_layers=-1, **flags).pipeline.model
    pretrained = AutoModel.from_pretrained(workshop / "dinov2").state_dict()
    for name, weight in whole.image_encoder.reference.backbone.state_dict().items():
        assert torch.equal(weight.cpu(), pretrained[name])


def test_predictions_hold_each_values_probability(on_labels):
    row = on_labels.predictions.iloc[0]
    ranked = on_labels.pipeline(row["image"], row["question"], decline=False)
    assert json.loads(row["probabilities"]) == pytest.approx({entry["answer"]: entry["score"] for entry in ranked})
    assert on_labels.figures["test_accuracy"] == 1


def test_a_model_brings_its_facts_to_a_table_of_labels(on_labels, labels):
    again = clinvqa.evaluate(on_labels.output_dir, labels)
    assert again.predictions[["image", "answer"]].equals(on_labels.predictions[["image", "answer"]])
    new = pd.DataFrame({"image": list(map(scan, range(100, 104))), "DX": ["Melanoma", "nv", "unsure", "wart"]})
    assert clinvqa.evaluate(on_labels.output_dir, new).predictions["correct"].tolist() == [True, True, False]


def test_a_value_that_training_lacks_is_not_denied(learn, labels):
    table = labels.assign(split=["train"] * 50 + ["validation"] * 5 + ["test"] * 5)
    table.loc[59, "dx"] = "wart"
    assert '"wart"' in learn(table, label_columns=["dx"], max_steps=1).pipeline(scan(0), "Is it a wart?")[0]["reason"]


def test_the_commands_say_what_can_be_asked(on_labels, tmp_path, capsys):
    scan(100).save(image := tmp_path / "red.png")
    main(["ask", str(image), "Is it raised?", "--model", on_labels.output_dir])
    assert "What is the dx? (melanoma, naevus)" in capsys.readouterr().out
    main(["explain", str(image), "Is it raised?", "--model", on_labels.output_dir, "--output", f"{tmp_path}/why.png"])
    assert "cannot answer" in capsys.readouterr().out
    assert not (tmp_path / "why.png").exists()
    plain, negated = (explain(on_labels.pipeline, image, asked) for asked in ("Is it mel?", "Is it not mel?"))
    assert (plain.answer, negated.answer, plain.words) == ("yes", "no", [])
    np.testing.assert_allclose(plain.heat, negated.heat)


def test_a_model_of_format_1_says_that_it_cannot_tell(request, capsys):
    stored = request.config.rootpath / "tests" / "stored"
    main(["ask", str(stored / "grey.png"), "Do you like pizza?", "--model", str(stored / "q2a-product")])
    printed = capsys.readouterr()
    assert "cannot tell what it does not know" in printed.err
    assert "cannot answer" not in printed.out


@pytest.fixture(scope="module")
def questions():
    rows = [(scan(number), "Is the lesion normal?", ["no", "yes"][number % 2]) for number in range(60)]
    rows += [(image, "Is the lesion abnormal?", "yes") for image, _, _ in rows]  # which contradicts half of those
    rows += [(image, "Which side is the lesion on?", "left") for image, _, _ in rows[:60]]
    rows += [(rows[0][0], "Is Mr Zebulon's lesion normal?", "no")]
    return pd.DataFrame(rows, columns=["image", "question", "answer"])


@pytest.fixture(scope="module")
def on_questions(learn, questions):
    return learn(questions)


def test_a_free_form_model_answers_rewordings_and_declines_the_rest(on_questions):
    vqa, image = on_questions.pipeline, scan(100)
    assert [entry["answer"] for entry in vqa(image, "on what side is this lesion")] == ["left"]
    reworded = "Does this lesion look normal?"
    assert "opposite alike" in vqa(image, reworded)[0]["reason"]  # understood, but its tokenizer lacks the word
    assert {entry["answer"] for entry in vqa(image, reworded, decline=False)} == {"yes", "no"}
    others = [
        "Can you rule out a lesion?",
        "No lesion?",
        "Is the lesion not normal?",
        "Is the lesion free of ulcers?",
        "Is the lesion raised?",
        "Is it on the side?",
    ]
    assert best(vqa(image, [*others, "Do you like pizza?"])) == ["cannot answer"] * 7
    assert "unlike" in vqa(STRANGE, "Is the lesion normal?")[0]["reason"]


def test_opposite_questions_get_opposite_answers_or_none(learn, questions, on_questions, workshop):
    asked = ["Is the lesion normal?", "Is the lesion abnormal?"]
    assert best(on_questions.pipeline(scan(100), asked)) == ["cannot answer"] * 2  # its tokenizer knows neither word
    lstm = {"recipe": "joint-compact", "question_encoder": "lstm", "hidden_size": 16, "image_size": 32}
    vqa = learn(
        questions, image_backbone=workshop / "dinov2", per_device_train_batch_size=8, learning_rate=0.01, **lstm
    ).pipeline
    for number in (100, 102):
        normal, abnormal = vqa(scan(number), asked)
        assert {normal[0]["answer"], abnormal[0]["answer"]} == {"yes", "no"}
        assert normal[0]["score"] == pytest.approx(abnormal[0]["score"], abs=1e-4)


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_forced_answer_on_a_tie_is_the_networks_own(on_questions, answer):
    model = tiny_model("q2a-linear", id2label={0: "yes", 1: "no"}, wordings=on_questions.pipeline.model.config.wordings)
    with torch.no_grad():
        model.head.scorer.weight.zero_()
        model.head.scorer.bias.copy_(3.0 * torch.tensor([answer == "yes", answer == "no"]))
    vqa = clinvqa.VQAPipeline(model, processor=tiny_processor())
    assert "opposite alike" in vqa(scan(0), "Is the lesion normal?")[0]["reason"]
    assert vqa(scan(0), "Is the lesion normal?", decline=False)[0]["answer"] == answer


def test_varied_questions_allow_a_few_new_words_but_keep_no_name(learn):
    things = [f"finding{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    questions = [f"Is the {things[number % 20]} near the {things[number * 7 % 26]}?" for number in range(60)]
    table = pd.DataFrame({"image": list(map(scan, range(60))), "question": questions, "answer": ["yes", "no"] * 30})
    named = table.assign(question=[*["Has Zebulon a findinga?"], *questions[1:]], split="train")
    named.loc[50:, "split"] = ["validation", "test"] * 5
    vqa = learn(named, max_steps=1).pipeline
    assert "reason" not in vqa(scan(2), "Is the findingb near the findingc?")[0]
    assert '"purple"' in vqa(scan(2), "Is the findingb purple?")[0]["reason"]
    assert '"zebulon"' in vqa(scan(2), "Is this Zebulon?")[0]["reason"]


def test_an_lstms_vocabulary_holds_no_name_or_date_of_one_patient(learn, workshop):
    named = ["Zebulon: is there a mass?", "Has MÜLLER's scan of 12.03.1961 a mass?", "Is there a mass in McTavish?"]
    table = pd.DataFrame({"image": list(map(scan, range(12))), "question": named + ["Is this a CT?"] * 9})
    table = table.assign(answer=["yes", "no"] * 6, split=["train"] * 10 + ["validation", "test"])
    flags = {"recipe": "joint-compact", "question_encoder": "lstm", "image_backbone": workshop / "resnet"}
    words = learn(table, **flags, image_size=32, max_steps=1).pipeline.processor.tokenizer.get_vocab().keys()
    assert words >= {"is", "has", "mass", "ct"}
    assert words.isdisjoint({"zebulon", "müller", "12", "03", "1961", "mctavish"})


def test_a_checkpoint_holds_no_question_cell_or_single_image(on_labels, on_questions, labels):
    for run in (on_labels, on_questions):
        config = run.pipeline.model.config.to_json_string().lower()
        assert not any(text in config for text in ("zebulon", "lesion", "77010"))
    vqa = on_labels.pipeline
    with torch.no_grad():
        pooled = vqa.model.encode_images(vqa.processor.pixel_values(labels["image"].tolist()))[:, 0]
    assert vqa.model.familiarity(pooled).min() > 1e-4


def test_scores_are_set_on_new_images_where_validation_repeats_the_old(learn):
    """The answers are arbitrary, so they can be remembered for an image, and not be told for a new one."""
    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8)).resize((32, 32)) for _ in range(96)]
    table = pd.DataFrame({"image": images, "question": "which side?", "answer": list("abcdef") * 16})
    table = pd.concat(table.assign(split=split) for split in ("train", "validation", "test"))
    flags = {"num_train_epochs": 25, "dropout": 0, "product_dropout": 0, "eval_strategy": "no", "save_strategy": "no"}
    honest, naive = (learn(table, calibration_twin=twin, **flags).predictions for twin in (True, False))
    assert honest["prediction"].equals(naive["prediction"])
    assert honest["score"].mean() < 0.5 < naive["score"].mean()
