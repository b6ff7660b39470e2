"""A model with facts, asked in many wordings. Its belief is set by hand, so that each right answer is known."""

from dataclasses import asdict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import tiny_image, tiny_model, tiny_processor

from clinvqa import InputError, VQAPipeline
from clinvqa.configuration.facts import Fact

FACTS = [
    Fact("modality", "What is the modality?", ["CT", "MRI", "X-ray", "ultrasound"]),
    Fact("plane", "What is the plane?", ["axial", "coronal"]),
    Fact("site", "What is the site?", ["chest", "spine"]),
    Fact("weighting", "What is the weighting?", ["T1", "T2"], when={"modality": ["MRI"]}),
    Fact("effusion", "Does this show effusion?", ["yes", "no"], synonyms={"yes": ["effusion"]}),
    Fact(
        "dx",
        "What is the diagnosis?",
        ["melanoma", "naevus", "bcc", "normal"],
        groups={"malignant": ["melanoma", "bcc"]},
        synonyms={"melanoma": ["mel"]},
    ),
    Fact("grade", "What is the grade?", ["I", "II"]),
]
ANSWERS = [value for fact in FACTS for value in fact.values]
BELIEF = {"CT": 7, "MRI": 2, "X-ray": 0.6, "ultrasound": 0.4, "axial": 3, "chest": 4, "no": 9, "melanoma": 5, "I": 2}
IMAGE = tiny_image(0)


def believing(weights, facts=FACTS):
    answers = [value for fact in facts for value in fact.values]
    model = tiny_model("q2a-linear", id2label=dict(enumerate(answers)), facts=[asdict(fact) for fact in facts])
    with torch.no_grad():
        model.head.scorer.weight.zero_()
        model.head.scorer.bias.copy_(torch.tensor([weights.get(answer, 1.0) for answer in answers]).log())
    return VQAPipeline(model, processor=tiny_processor())


@pytest.fixture(scope="module")
def vqa():
    return believing(BELIEF)


@pytest.mark.parametrize(
    ("question", "answer", "score"),
    [
        ("Which scanner made this?", "CT", 0.7),
        ("how was this image taken", "CT", 0.7),
        ("Name the plane of this CT.", "axial", 0.75),
        ("Which part of the body is shown?", "chest", 0.8),
        ("What is this lesion?", "melanoma", 0.625),
        ("Is this a CT?", "yes", 0.7),
        ("Was this acquired with computed tomography?", "yes", 0.7),
        ("Is this a radiograph?", "no", 0.94),
        ("IS THIS AN XRAY", "no", 0.94),
        ("Is this a US?", "no", 0.96),
        ("Can you tell us if this is a CT?", "yes", 0.7),
        ("Isn’t this a CT?", "yes", 0.7),  # noqa: RUF001
        ("We're looking at a CT, aren't we?", "yes", 0.7),
        ("This is a CT, isn't that so?", "yes", 0.7),
        ("Would you correct me if I called it a CT?", "no", 0.7),
        ("Is this a CT or not?", "yes", 0.7),
        ("I'm no doctor, is this the chest?", "yes", 0.8),
        ("The file has no label. Is it a CT?", "yes", 0.7),
        ("Is this not a CT?", "no", 0.7),
        ("Is it something other than an MRI?", "yes", 0.8),
        ("Are we looking at something else rather than a CT?", "no", 0.7),
        ("Is it fair to say we're not dealing with a CT?", "no", 0.7),
        ("Would it be wrong to call this a CT?", "no", 0.7),
        ("Is it wrong to say that this is not a CT?", "yes", 0.7),
        ("Is it neither CT nor MRI?", "no", 0.9),
        ("CT or MRI?", "CT", 0.7),
        ("Is this an MRI, an X-ray or an ultrasound?", "neither", 0.7),
        ("Is this a CT rather than an MRI?", "yes", 0.7),
        ("Is this an axial CT?", "yes", 0.7 * 0.75),
        ("Is this a coronal CT?", "no", 1 - 0.7 * 0.25),
        ("Is this a T2 MRI?", "no", 1 - 0.2 * 0.5),
        ("Is this cancer?", "yes", 0.75),
        ("Is it free of cancer?", "no", 0.75),
        ("Is this non-malignant?", "no", 0.75),
        ("Can melanoma be ruled out?", "no", 0.625),
        ("Do the features point away from mel?", "no", 0.625),
        ("Is this mole a melanoma?", "yes", 0.625),
        ("Is this a nevus?", "no", 0.875),
        ("Is this normal?", "no", 0.875),
        ("Is this abnormal?", "yes", 0.875),
        ("Is it malignant or normal?", "malignant", 0.75),
        ("Are there effusions?", "no", 0.9),
        ("Is effusion absent?", "yes", 0.9),
        ("With or without effusion?", "no effusion", 0.9),
        ("Is this an effusion-free CT?", "yes", 0.9 * 0.7),
        ("Is this grade I?", "yes", 2 / 3),
        ("Am I looking at grade II?", "no", 2 / 3),
    ],
)
def test_a_wording_gets_the_answer_that_follows_from_the_belief(vqa, question, answer, score):
    assert vqa(IMAGE, question)[0] == {"answer": answer, "score": pytest.approx(score, abs=1e-4)}


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Is the spine fractured?", '"fractured"'),
        ("Is the patient pregnant?", '"pregnant"'),
        ("Which plane shows it best?", '"best"'),
        ("Is this a PET?", '"pet"'),
        ("Is there a device in the chest?", '"device"'),
        ("Is something wrong with the spine?", '"something"'),
        ("这是CT吗", "not trained"),
        ("Do you like pizza?", "modality, plane, site"),
        ("Should the patient get an MRI?", "not trained"),
        ("Do I need a CT?", "not trained"),
        ("Is the CT accurate?", "not trained"),
        ("What is an MRI?", "not trained"),
        ("Which part of the spine is this?", "not trained"),
        ("Where was this taken?", "not trained"),
        ("Which modality is this not?", "one thing"),
        ("I see a cyst. Is it in the chest?", '"cyst"'),
        ("Is this a CT or axial?", "one thing"),
        ("Can we not rule out melanoma?", "one thing"),
        ("Melanoma or cancer?", "overlap"),
        ("What is the plane of this MRI?", 'assumes MRI, but the model reads the modality as "CT"'),
        ("Is this T2-weighted?", "cannot tell the weighting"),
        ("What is the name of the patient in this image?", "not trained"),
        ("Which instrument is at the centre of the image?", "not trained"),
        ("???", "not trained"),
        ("Is effusion absent in the chest?", "one thing"),
        ("Which is wrong, CT or MRI?", "one thing"),
        ("Is the grade under II?", '"under"'),
        ("Is it grade II+?", '"positive"'),
        ("Is it a simple effusion?", '"simple"'),
        ("Is the CT positive?", "not trained"),
        ("Effusion-?", '"negative"'),
        ("Is there a spot on the chest?", "not trained"),
        ("Is there a mass in the spine?", "not trained"),
        ("Is an MRI indicated?", "not trained"),
        ("Could this turn into cancer?", "not trained"),
        ("Does her mother have cancer?", "not trained"),
        ("How would you treat this?", "not trained"),
        ("How was the diagnosis confirmed?", "not trained"),
        ("Rule out melanoma", "not trained"),
        ("I don't think it's a melanoma. Is it?", "not trained"),
        ("This is not a CT, is it?", "not trained"),
        ("Could this be mistaken for melanoma?", "not trained"),
        ("Was the CT misread?", "not trained"),
        ("Was this taken after the MRI?", "not trained"),
        ("Is there an effusion at the base?", "not trained"),
        ("Is the hand normal?", '"hand"'),
        ("What is the patient's weight?", "not trained"),
    ],
)
def test_it_declines_with_a_reason_unless_forced(vqa, question, reason):
    (declined,) = vqa(IMAGE, question)
    assert reason in declined.pop("reason")
    assert declined == {"answer": "cannot answer", "score": 0.0}
    assert all(entry.keys() == {"answer", "score"} for entry in vqa(IMAGE, question, decline=False))


def test_a_plain_ct_is_one_without_contrast():
    contrast = Fact("contrast", "Was contrast given?", ["yes", "no"], synonyms={"yes": ["contrast"]})
    vqa = believing({"CT": 97, "yes": 9}, [FACTS[0], contrast])
    assert vqa(IMAGE, "Is this a CT?")[0]["answer"] == "yes"
    assert vqa(IMAGE, "Is this a plain CT?")[0]["answer"] == "no"


def test_only_answers_that_fit_are_ranked(vqa):
    questions = ["What modality is this?", "Is this a CT?", "MRI or CT?"]
    ranked = [[entry["answer"] for entry in answers] for answers in vqa(IMAGE, questions, top_k=99)]
    assert ranked == [["CT", "MRI", "X-ray", "ultrasound"], ["yes", "no"], ["CT", "MRI", "neither"]]
    assert vqa(IMAGE, "Is this a CT?", min_score=0.8) == []
    assert [entry["answer"] for entry in vqa(IMAGE, questions[0], candidate_answers=["mri"])] == ["MRI"]
    with pytest.raises(InputError, match="PET"):
        vqa(IMAGE, questions[0], candidate_answers=["PET"])


def test_a_group_that_outweighs_the_likeliest_value_is_not_denied():
    vqa = believing({"naevus": 4, "melanoma": 3, "bcc": 3, "normal": 0.01})
    assert "torn" in vqa(IMAGE, "Is this cancer?")[0]["reason"]
    for candidates in (None, ["yes", "no"]):
        answers = vqa(IMAGE, "Is this a naevus?", candidate_answers=candidates)
        assert answers == [{"answer": "yes", "score": pytest.approx(0.4, abs=1e-3)}]


def test_class_names_with_a_tumor_give_the_plain_names_too():
    vqa = believing(
        {"glioma tumor": 5}, [Fact("finding", "What is the finding?", ["glioma tumor", "cyst", "no tumor"])]
    )
    questions = ["Is there a tumour?", "Is there no tumor?", "Is this a glioma?", "What kind of tumor is this?"]
    assert [answers[0]["answer"] for answers in vqa(IMAGE, questions)] == ["yes", "no", "yes", "glioma tumor"]


def test_a_plus_or_a_minus_is_part_of_a_name():
    vqa = believing({"ER+": 3}, [Fact("receptor", "What is the receptor?", ["ER+", "ER-"])])
    questions = ["Is this ER+?", "Is this ER positive?", "Is this ER-?", "Is this ER-negative?"]
    assert [answers[0]["answer"] for answers in vqa(IMAGE, questions)] == ["yes", "yes", "no", "no"]


def test_a_number_is_a_value_only_where_it_counts_nothing_else():
    vqa = believing({"2": 3}, [Fact("grade", "What is the grade?", ["1", "2", "3"])])
    questions = ["Is it 2?", "Is this image grade 2?", "Are there 2 lesions?", "Is the grade over 2?"]
    assert [answers[0]["answer"] for answers in vqa(IMAGE, questions)] == ["yes", "yes", *["cannot answer"] * 2]


@pytest.mark.parametrize(("value", "answer"), [("viral pneumonia", "cannot answer"), ("no pneumonia", "no")])
def test_a_narrower_value_is_not_taken_for_the_absence_of_the_broader(value, answer):
    vqa = believing({value: 9}, [Fact("finding", "What is the finding?", ["pneumonia", value, "effusion"])])
    assert vqa(IMAGE, "Is there pneumonia?")[0]["answer"] == answer
    assert vqa(IMAGE, "Is there an effusion?")[0]["answer"] == "no"


def test_the_evidence_against_two_things_is_that_against_the_one_that_fails(vqa):
    reading = vqa.reader.read("Is this an axial MRI?")
    logits = vqa.model.head.scorer.bias.detach().expand(2, -1).numpy()
    place, for_it, against = reading.evidence("no", logits)
    assert reading.wordings[place] == "What is the modality?"
    assert [ANSWERS[index] for index in for_it] == ["CT", "X-ray", "ultrasound"]
    assert against == [ANSWERS.index("MRI")]


@given(st.lists(st.sampled_from([1.0, 2.0, 3.0, 30.0]), min_size=4, max_size=4), st.permutations(FACTS[0].values))
def test_no_answer_contradicts_the_open_one(vqa, weights, values):
    first, second = values[:2]
    asked = ["Which modality?", f"Is this {first}?", f"Is this not {first}?", f"{first} or {second}?"]
    with torch.no_grad():
        kept = vqa.model.head.scorer.bias.clone()
        vqa.model.head.scorer.bias[:4] = torch.tensor(weights).log()
        ranked = vqa(IMAGE, asked)
        vqa.model.head.scorer.bias.copy_(kept)
    value, plain, negated, either = (answers[0]["answer"] for answers in ranked)
    assert (plain, negated) == (("yes", "no") if value == first else ("no", "yes"))
    assert either in (value if value in (first, second) else "neither", "cannot answer")


WORDS = "is this a the not non no or and , CT MRI axial cancer what plane other than rule out with without I ? mole"


@given(
    st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join) | st.text(min_size=1, max_size=12)
)
def test_any_text_is_answered_or_declined(vqa, question):
    if question.strip():
        answers = vqa(IMAGE, question)
        assert 0 <= answers[0]["score"] <= 1
        assert ("reason" in answers[0]) == (answers[0]["answer"] == "cannot answer")


@given(st.lists(st.sampled_from(["is", "this", "a", "CT", "not", "plane", "what"]), max_size=6), st.integers(0, 6))
def test_a_word_that_it_does_not_know_is_never_passed_over(vqa, words, place):
    assert "reason" in vqa(IMAGE, " ".join([*words[:place], "pregnant", *words[place:]]))[0]
