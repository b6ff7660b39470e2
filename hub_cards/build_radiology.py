"""Trains the radiology model that ships in the package, and packs its trained layers into src/clinvqa/radiology.

python hub_cards/build_radiology.py VQA_RAD_FOLDER VQA_MED_2019_FOLDER --output_dir out/radiology
"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset, DatasetDict
from huggingface_hub import model_info
from safetensors.torch import save_file

from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import Splits, load_splits
from clinvqa.data.table import Source
from clinvqa.process import tune_process
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.ready import PACKAGED, assemble, backbone_weights
from clinvqa.reporting.card import model_card
from clinvqa.reporting.summary import summary
from clinvqa.training.experiment import Experiment
from clinvqa.training.saving import describe
from clinvqa.training.settings import parse_settings

COMMAND = "python hub_cards/build_radiology.py VQA_RAD_FOLDER VQA_MED_2019_FOLDER"
RECIPE = "--recipe q2a-compact --image_size 224 --product_size none --dropout 0.1 --num_train_epochs 12"
RAD_REPEATS = 3  # it is an eighth of the size, and its free-form questions take longer to learn
USE = """## Use

It is in the clinvqa package, and not on the Hub.

```python
from clinvqa.checkpoints import load_pipeline

load_pipeline()(image="IMAGE", question="QUESTION", top_k=3)  # [{"score": …, "answer": …}, …]
```

`image` is a JPEG, PNG, TIFF or DICOM file. A `score` is the estimated probability that the answer is right.

"""
NOTE = """
## What it has seen

It was trained on the training questions of VQA-RAD (as its authors publish it) and VQA-Med 2019, and on no test
question of either. No image of VQA-Med's test set was seen in training. **VQA-RAD's test images were seen**, with other
questions, as its published split has it: the `VQA-RAD` figures say little about new patients.
"""


def joined(parts: dict[str, Splits]) -> Splits:
    """Both datasets as one, each as a category. They share some images, which carry the same file names."""
    held_out = {
        Path(image).name for split in ("validation", "test") for image in parts["VQA-Med"].table[split]["image"]
    }
    table = {}
    for split in ("train", "validation", "test"):
        rows = pd.concat(part.table[split].to_pandas().assign(category=name) for name, part in parts.items())
        if split == "train":
            rows = rows[[Path(image).name not in held_out for image in rows["image"]]]
            rows = pd.concat([rows, *[rows[rows["category"] == "VQA-RAD"]] * (RAD_REPEATS - 1)])
        table[split] = Dataset.from_pandas(rows, preserve_index=False)
    sources = [part.source for part in parts.values()]
    source = Source(
        " and ".join(source.name for source in sources),
        credit="; ".join(str(source.credit) for source in sources),
        licence=" and ".join(str(source.licence) for source in sources),
    )
    return Splits(DatasetDict(table), 0, parts["VQA-RAD"].digests | parts["VQA-Med"].digests, source)


def pack(vqa: VQAPipeline, revisions: dict[str, str], config: dict[str, Any]) -> None:
    """The reverse of `assemble`, for a model trained on the frozen backbones that `revisions` names and pins."""
    weights, frozen = vqa.model.state_dict(), backbone_weights(vqa.model)
    save_file({name: weights[name].half() for name in weights.keys() - frozen.keys()}, PACKAGED / "layers.safetensors")
    plan = {
        "architecture": vqa.model.config.model_type,
        "backbones": revisions,
        "image_size": vqa.processor.image_processor.size["height"],
        "config": config,
        "answers": list(vqa.model.config.id2label.values()),
    }
    (PACKAGED / "model.json").write_text(json.dumps(plan, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vqa_rad")
    parser.add_argument("vqa_med")
    args, flags = parser.parse_known_args()
    tune_process()
    settings = parse_settings([*RECIPE.split(), *flags])
    folders = {"VQA-RAD": args.vqa_rad, "VQA-Med": args.vqa_med}
    experiment = Experiment(
        settings, joined({name: load_splits(DataArguments(path)) for name, path in folders.items()})
    )
    model, processor = experiment.train()

    revisions = {name: model_info(name).sha for name in (settings.model.image_backbone, settings.model.text_backbone)}
    calibration = {"temperature": model.config.temperature, "score_ceiling": model.config.score_ceiling}
    pack(VQAPipeline(model, processor=processor), revisions, settings.config | calibration)

    shipped = assemble()  # the card's figures are those of the layers as they are stored, in half precision
    for split in ("validation", "test"):
        experiment.evaluate(shipped.model.requires_grad_(False), shipped.processor, split)
    distinct = len(experiment.rows["train"].drop_duplicates(["image", "question"]))
    run = replace(describe(experiment), name="clinvqa-radiology", command=COMMAND, train_samples=distinct)
    card = re.sub(r"(?s)## Use\n.*?(?=## Results)", USE, model_card(run, shipped.model.config))
    (PACKAGED / "README.md").write_text(card + NOTE, encoding="utf-8")
    print(summary(experiment.evaluations))
    for split, evaluation in experiment.evaluations.items():
        print(split, {name: round(figures["accuracy"], 3) for name, figures in evaluation.by_category.items()})


if __name__ == "__main__":
    main()
