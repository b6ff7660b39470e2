"""Pretrains an image backbone on unlabelled images."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from transformers import set_seed

from clinvqa.configuration.base import backbone_config
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import flag
from clinvqa.data.readers.image_sets import list_images
from clinvqa.features.batches import Example
from clinvqa.features.store import fingerprint
from clinvqa.modeling.backbones import fill_backbone, load_backbone
from clinvqa.processing.processor import image_processor_for
from clinvqa.runs.isolation import isolated
from clinvqa.runs.output_folder import OutputFolder
from clinvqa.runs.output_folder.ownership import BACKBONE_FILES
from clinvqa.runs.saving import share_weights
from clinvqa.settings.arguments import TrainerArguments, require_at_least
from clinvqa.settings.effects import idle_flags
from clinvqa.settings.parsing import fill
from clinvqa.training.contrastive import SimCLR, ViewPairs
from clinvqa.training.resuming import deciding_flags, read_object, remove_checkpoints, require_same_run
from clinvqa.training.sampling import TrainingSet
from clinvqa.training.trainer import SampledTrainer

# The joint-embedding paper's epochs and batch size, with SimCLR's schedule.
DEFAULTS = {
    "output_dir": "out/backbone",
    "num_train_epochs": 80,
    "per_device_train_batch_size": 128,
    "learning_rate": 1e-3,
    "lr_scheduler_type": "cosine",
    "warmup_steps": 0.1,
    "weight_decay": 1e-4,
    "logging_strategy": "epoch",
    "save_strategy": "epoch",
    "save_total_limit": 1,
}


@dataclass
class PretrainingArguments:
    image_backbone: str = flag("timm/resnet18.a1_in1k", "A Hub id or a folder, from transformers or timm.")
    pretrained: bool = flag(True, "Start from its weights. Otherwise only its shape is taken.")
    image_size: int = flag(224, "The side of each view.")
    temperature: float = flag(0.2, "The temperature of the NT-Xent loss.")
    skip_bad_images: bool = flag(False, "Leave out and count images that cannot be read, instead of stopping.")
    cache_dir: str | None = flag(None, "Where the images of a Hub dataset are unpacked.")

    def __post_init__(self) -> None:
        require_at_least(16, self, "image_size")
        require_at_least(0.001, self, "temperature")


OF_OTHER_RUNS = re.compile(r"eval|best|greater|predict|label_|push_|hub_(?!token)")
FLAGS = {
    own.name for own in (*fields(PretrainingArguments), *fields(TrainerArguments)) if not OF_OTHER_RUNS.search(own.name)
}


def pretrain(source: str, **flags: Any) -> tuple[PretrainingArguments, TrainerArguments]:
    """Saves the backbone in `output_dir`, and returns the settings that it was trained with."""
    values = DEFAULTS | flags | {"do_train": True}
    if idle := idle_flags(flags, values | {"train_image_layers": -1}):
        raise InputError(idle[min(idle)])
    with isolated(flags.get("hub_token")):
        own, args = fill(PretrainingArguments, values), fill(TrainerArguments, values)
        with OutputFolder(args.output_dir, args.should_save) as folder:
            run_pretraining(source, own, args, folder)
    return own, args


def run_pretraining(source: str, own: PretrainingArguments, args: TrainerArguments, folder: OutputFolder) -> None:
    # The first release left no manifest, and this is the only mark on its backbones.
    if read_object(folder.path / "preprocessor_config.json").get("image_processor_type") == "ViTImageProcessor":
        folder.adopted = set(BACKBONE_FILES)
    resume_from = folder.claim_for_training(BACKBONE_FILES, args)
    with args.main_process_first(desc="the images"):
        images = list_images(source, own.cache_dir, skip_bad_images=own.skip_bad_images)
    if len(images) < 2:
        raise InputError(f"{source}: contrastive learning needs two or more images.")

    set_seed(args.seed)
    config, weights = load_backbone(own.image_backbone, "vision_config")
    model = SimCLR(backbone_config(config), own.temperature)
    if own.pretrained:
        fill_backbone(model.encoder.backbone, weights, own.image_backbone)
    image_processor = image_processor_for(own.image_backbone, own.image_size)
    identity = {
        "the images": fingerprint(*(f"{Path(image).name} {Path(image).stat().st_size}" for image in images)),
        "the backbone's weights": fingerprint(model.encoder.backbone),
        "the number of processes": args.world_size,
        **deciding_flags(own, args),
    }
    if resume_from:
        require_same_run(resume_from, identity)
    examples = TrainingSet([Example(image, "", "", number) for number, image in enumerate(images)], views=None)
    trainer = SampledTrainer(model, args, identity, data_collator=ViewPairs(image_processor), train_dataset=examples)
    trainer.train(resume_from)

    if args.should_save:
        with folder.writing(in_place_of=folder.written()) as place:
            model.encoder.backbone.save_pretrained(place)
            image_processor.save_pretrained(place)
            share_weights(place)
        remove_checkpoints(folder.path)
