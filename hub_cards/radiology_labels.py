"""The labels of the packaged model, derived from VQA-Med 2019's questions and answers.

The dataset asks each image about its modality, plane, organ system and abnormality. Many answers do not name the
modality, but the questions often do ("In what plane is this MRI?"), and a question on the weighting implies an MRI.
"""

import re

import pandas as pd

from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import read_dataset

MODALITIES = {
    "ct": r"\bcta?\b|(iv|gi) contrast given|type of contrast",
    "mri": r"\bmr[ia]?\b|\bt[12]\b|flair",
    "xray": r"x-ray|\bxr\b|barium|upper gi|sbft|gastrointestinal image",
    "ultrasound": r"ultrasound",
    "mammogram": r"mammo",
    "angiogram": r"angiogram|venogram",
    "nuclear": r"nuclear|\bpet\b",
}
PLANES = {
    "axial": r"^(axial|transverse)$",
    "sagittal": r"^(sagittal|longitudinal)$",
    "coronal": r"^coronal$",
    "frontal": r"^(frontal|ap|pa)$",
    "lateral": r"^lateral$",
    "oblique": r"^oblique$",
}
# "Vascular and lymphatic" may lie anywhere, and gives no label.
REGIONS = {
    "head": r"^(skull|face)",
    "spine": r"^spine",
    "chest": r"^(lung|heart)",
    "breast": r"^breast",
    "abdomen": r"^(gastrointestinal|genitourinary)",
    "limb": r"^musculoskeletal",
}
# These read "question = answer".
WEIGHTINGS = {
    "t1": r"= (mr - )?t1|this a t1 weighted image\? = yes",
    "t2": r"= (mr - )?t2( weighted)?$|this a t2 weighted image\? = yes",
    "flair": r"= (mr - )?flair",
    "dwi": r"= mr - (dwi|adc)",
}
CONTRASTS = {
    "yes": r"= contrast|(with|iv) contrast( given to the patient)?\? = yes|this a noncontrast \w+\? = no$"
    r"|= .*(\biv\b|w/g|cta)",
    "no": r"= .*noncontrast|with contrast\? = no$|this a noncontrast \w+\? = yes",
}
DENIED = r"is this an? (ct scan|mri image)\? = no$"


def radiology_labels(vqa_med_folder: str) -> pd.DataFrame:
    """A row for each image, with its official split. A label that its questions do not settle is empty."""
    parts = [
        rows.to_pandas().assign(split=split) for split, rows in read_dataset(DataArguments(vqa_med_folder)).items()
    ]
    rows = pd.concat(parts).assign(answer=lambda rows: rows["answers"].str[0])
    return pd.DataFrame(
        {"image": image, "split": split, **labels_of(asked)}
        for (image, split), asked in rows.groupby(["image", "split"])
    )


def labels_of(asked: pd.DataFrame) -> dict[str, str]:
    triples = list(asked[["category", "question", "answer"]].itertuples(index=False))
    answers = {category: answer for category, _, answer in triples}
    technical = [f"{question} = {answer}" for category, question, answer in triples if category == "modality"]
    others = [question for category, question, _ in triples if category != "modality"]
    clues = [*others, answers.get("plane", ""), *(pair for pair in technical if not re.match(DENIED, pair))]
    return {
        "modality": the_one(MODALITIES, clues),
        "plane": the_one(PLANES, [answers.get("plane", "")]),
        "region": the_one(REGIONS, [answers.get("organ", "")]),
        "weighting": the_one(WEIGHTINGS, technical),
        "contrast": the_one(CONTRASTS, technical),
    }


def the_one(patterns: dict[str, str], texts: list[str]) -> str:
    found = [label for label, pattern in patterns.items() if any(re.search(pattern, text) for text in texts)]
    return found[0] if len(found) == 1 else ""
