"""Trains the radiology model that ships in the package, and packs its trained layers into src/clinvqa/radiology.

python hub_cards/build_radiology.py VQA_MED_2019_FOLDER [--output_dir out/radiology]

A model that is in the output folder already is packed without training.
"""

import argparse
import json
import logging
import re
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import model_info
from radiology_labels import radiology_labels
from safetensors.torch import load_file, save_file
from transformers import PreTrainedConfig

import clinvqa
from clinvqa.checkpoints import load_pipeline
from clinvqa.data.readers.vqa_med import SOURCE
from clinvqa.process import tune_process
from clinvqa.ready import PACKAGED, WEIGHTS, ready_checkpoint, untrained
from clinvqa.reporting.card import model_card

COMMAND = "python hub_cards/build_radiology.py VQA_MED_2019_FOLDER"
BACKBONES = ("facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2")
FLAGS = {
    "facts": Path(__file__).with_name("radiology_facts.yaml"),
    "image_size": 224,
    "train_image_layers": 3,
    "num_inner_layers": 3,
    "fusion": "san",
    "num_fusion_layers": 1,
    "head": "linear",
    "product_size": None,
    "backbone_learning_rate": 1.5e-4,
    "num_train_epochs": 6,
    "per_device_train_batch_size": 96,
    "label_smoothing_factor": 0.1,
    "augment": True,
}
USE = """## Use

It is in the clinvqa package, and not on the Hub.

```python
from clinvqa.checkpoints import load_pipeline

load_pipeline()(image="IMAGE", question="QUESTION", top_k=3)  # [{"score": …, "answer": …}, …]
```

`image` is a JPEG, PNG, TIFF or DICOM file. A `score` is the estimated probability that the answer is right.

"""
NOTE = """
## Its labels

The labels are derived by rules, in `hub_cards/radiology_labels.py`, from the questions and answers of VQA-Med 2019.
It was trained and validated on that dataset's training images, and tested on its validation and test images.
"""


def pack(folder: Path) -> None:
    """Keeps the config, and the weights that differ from the public ones. `clinvqa.ready` joins them again."""
    config = load_pipeline(str(folder)).model.config
    general = {field.name for field in fields(PreTrainedConfig)} | {*config.sub_configs, "trained_on"}
    names = [field.name for field in fields(config)]
    plan = {
        "architecture": config.model_type,
        "backbones": {name: model_info(name).sha for name in BACKBONES},
        "image_size": FLAGS["image_size"],
        "config": {name: getattr(config, name) for name in names if name not in general},
        "answers": list(config.id2label.values()),
    }
    (PACKAGED / "model.json").write_text(json.dumps(plan, indent=1) + "\n", encoding="utf-8")
    with TemporaryDirectory() as scratch:
        untrained().save_pretrained(scratch)
        public, weights = (load_file(Path(place, WEIGHTS)) for place in (scratch, folder))
        own = {name: weight.half() for name, weight in weights.items() if not weight.equal(public[name])}
        save_file(own, PACKAGED / "layers.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vqa_med")
    parser.add_argument("--output_dir", type=Path, default=Path("out/radiology"))
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("clinvqa").setLevel(logging.INFO)
    tune_process()
    labels = radiology_labels(args.vqa_med)
    training = labels["split"] == "train"
    if not (args.output_dir / "config.json").exists():
        labels["split"] = labels["split"].where(training, "test")
        print(clinvqa.train(labels, output_dir=args.output_dir, do_train=True, **FLAGS))
    pack(args.output_dir)

    # The card's figures are those of the layers as they are stored, in half precision.
    run = clinvqa.evaluate(ready_checkpoint(), labels[~training].drop(columns="split"))
    run = replace(run, name="clinvqa-radiology", command=COMMAND, source=SOURCE, backbones=list(BACKBONES))
    card = re.sub(r"(?s)## Use\n.*?(?=## )", USE, model_card(run, run.pipeline.model.config), count=1)
    (PACKAGED / "README.md").write_text(card + NOTE, encoding="utf-8")
    print(run)


if __name__ == "__main__":
    main()
