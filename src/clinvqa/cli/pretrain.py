"""`clinvqa pretrain`: pretrain an image backbone on unlabelled images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from transformers import set_seed

from clinvqa.configuration.base import backbone_config
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import flag
from clinvqa.data.readers.image_sets import list_images
from clinvqa.modeling.backbones import fill_backbone, load_backbone
from clinvqa.process import tune_process
from clinvqa.processing.processor import image_processor_for
from clinvqa.training.arguments import TrainerArguments
from clinvqa.training.batches import Example
from clinvqa.training.contrastive import SimCLR, ViewPairs
from clinvqa.training.output_folder import claim_output_folder, remove_checkpoints
from clinvqa.training.sampling import TrainingSet
from clinvqa.training.settings import Parser, fill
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


def main(argv: Sequence[str]) -> None:
    tune_process()
    parser = Parser((PretrainingArguments, TrainerArguments), prog="clinvqa pretrain", usage="%(prog)s IMAGES [flags]")
    parser.add_argument("images", help="A folder or a Hub dataset of images.")
    parser.set_defaults(**DEFAULTS)
    values = vars(parser.parse_args(argv))
    own, args = fill(PretrainingArguments, values), fill(TrainerArguments, values | {"do_train": True})
    if args.push_when_done:
        raise InputError("pretrain does not upload. Push the saved backbone with transformers' own push_to_hub.")
    resume_from = claim_output_folder(args)
    with args.main_process_first(desc="the images"):
        images = list_images(values["images"], own.cache_dir, skip_bad_images=own.skip_bad_images)
    if len(images) < 2:
        raise InputError(f"{values['images']}: contrastive learning needs two or more images.")

    set_seed(args.seed)
    config, weights = load_backbone(own.image_backbone, "vision_config")
    model = SimCLR(backbone_config(config), own.temperature)
    if own.pretrained:
        fill_backbone(model.encoder.backbone, weights, own.image_backbone)
    image_processor = image_processor_for(own.image_backbone, own.image_size)
    examples = TrainingSet([Example(image, "", number) for number, image in enumerate(images)], views=None)
    SampledTrainer(model, args, ViewPairs(image_processor), examples).train(resume_from)

    if args.should_save:
        model.encoder.backbone.save_pretrained(args.output_dir)
        image_processor.save_pretrained(args.output_dir)
        remove_checkpoints(Path(args.output_dir))
        print(
            f"Saved. Train on it with: clinvqa train --image_backbone {args.output_dir} --image_size {own.image_size}"
        )
