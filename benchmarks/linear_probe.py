"""A linear probe for modality on VQA-Med 2019, on a small random ResNet before and after `clinvqa pretrain`.

    python benchmarks/linear_probe.py VQA_MED_2019_FOLDER [flags of clinvqa pretrain]

The probe is fitted on the training images and scored on the validation images, which pretraining never sees.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel, ResNetConfig, set_seed

from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import read_dataset
from clinvqa.processing.images import read_image
from clinvqa.processing.processor import image_processor_for

SIZE = 64
# An image's modality is named in the question or the answer, as in "is this a t1 weighted image?" or "us - ultrasound".
MODALITIES = {
    "mri": r"\b(?:mri?|t1|t2|flair)\b",
    "ct": r"\bcta?\b",
    "x-ray": r"\b(?:xr|x-ray)\b",
    "ultrasound": r"\bultrasound\b",
    "mammogram": r"\bmammograph",
    "angiogram": r"\bangiogram\b",
}


def modalities(rows: pd.DataFrame) -> pd.Series:
    """The modality of each image whose rows name exactly one. A question that is answered "no" names none."""
    answers = rows["answers"].str[0]
    text = (rows["question"].where(answers != "no", "") + " " + answers).groupby(rows["image"]).agg(" ".join)
    named = pd.DataFrame({name: text.str.contains(pattern) for name, pattern in MODALITIES.items()})
    return named[named.sum(axis=1) == 1].idxmax(axis=1)


@torch.no_grad()
def probe(folder: str, splits: list[pd.Series], images: list[list]) -> str:
    backbone, processor = AutoModel.from_pretrained(folder), image_processor_for(folder, SIZE)
    pixels = (processor(part, return_tensors="pt").pixel_values for part in images)
    train, validation = (torch.cat([backbone(x).pooler_output.flatten(1) for x in part.split(128)]) for part in pixels)
    guesses = (
        make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        .fit(train, splits[0])
        .predict(validation)
    )
    return f"{accuracy_score(splits[1], guesses):.1%}, balanced {balanced_accuracy_score(splits[1], guesses):.1%}"


if __name__ == "__main__":
    table = read_dataset(DataArguments(sys.argv[1]))
    splits = [modalities(table[name].to_pandas()) for name in ("train", "validation")]
    images = [[read_image(image).resize((SIZE, SIZE)).convert("RGB") for image in split.index] for split in splits]
    with TemporaryDirectory() as folder:
        set_seed(0)
        small = ResNetConfig(embedding_size=32, hidden_sizes=[32, 64, 128, 256], depths=[1] * 4, layer_type="basic")
        AutoModel.from_config(small).save_pretrained(start := f"{folder}/random")
        flags = f"--image_backbone {start} --image_size {SIZE} --num_train_epochs 10 --output_dir {folder}/after"
        main(["pretrain", str(Path(splits[0].index[0]).parent), *flags.split(), *sys.argv[2:]])
        print(f"{len(splits[0])} training and {len(splits[1])} validation images with a known modality")
        print("before:", probe(start, splits, images))
        print("after: ", probe(f"{folder}/after", splits, images))
