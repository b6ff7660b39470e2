"""The flags of a training run, beside those of the data."""

import os
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path

import torch
from accelerate.utils import parse_flag_from_env
from torch import distributed
from transformers import TrainingArguments

from clinvqa.auto import ARCHITECTURES
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import flag
from clinvqa.process import has_fast_bf16, warn_of_slow_bf16
from clinvqa.progress import bars_wanted
from clinvqa.settings.aims import read_aims

EPOCH_FIGURES = ("loss", "accuracy", "balanced_accuracy", "macro_f1", "macro_recall")
# transformers' flags that these runs would ignore or break on: they may only keep their defaults.
UNSUPPORTED = {
    *("dataloader_drop_last", "train_sampling_strategy", "length_column_name", "remove_unused_columns", "label_names"),
    *("use_liger_kernel", "liger_kernel_config", "use_cache", "neftune_noise_alpha", "optim_target_modules"),
    *("average_tokens_across_devices", "include_num_input_tokens_seen", "bf16_full_eval", "fp16_full_eval"),
    *("prediction_loss_only", "eval_do_concat_batches", "eval_use_gather_object", "batch_eval_metrics"),
    *("include_for_metrics", "hub_strategy", "hub_always_push", "fsdp", "fsdp_config", "deepspeed"),
    *("parallelism_config", "enable_jit_checkpoint"),
}


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(None, "A checkpoint to evaluate or to train further.")
    model_revision: str | None = field(
        default=None,
        metadata={"help": "That checkpoint's branch, tag or commit on the Hub.", "aliases": ["--revision"]},
    )
    architecture: str = field(
        default="q2atransformer", metadata={"help": "What to build.", "choices": [*ARCHITECTURES]}
    )
    image_backbone: str | None = flag(None, "The image encoder: a Hub id or a folder, from transformers or timm.")
    text_backbone: str | None = flag(None, "The question encoder.")
    language_backbone: str | None = flag(None, "PitVQA-Net's language model.")
    pretrained: bool = flag(True, "Start from the backbones' weights. Otherwise only their shapes are taken.")
    word_vectors: str | None = flag(None, "For the LSTM: a word2vec file (.bin, or text) such as BioWordVec.")
    image_size: int = flag(224, "The side of the square that images are scaled to.")
    train_image_layers: int = flag(0, "How many top layers of the image encoder train: 0 for none, -1 for all.")
    train_text_layers: int = flag(0, "The same for the question encoder.")
    train_language_layers: int = flag(-1, "The same for PitVQA-Net's language model.")
    min_answer_count: int = flag(1, "Answers that training has fewer times are left out of the model.")
    answer_text: bool = flag(False, "Start a linear head from the answers' text, given a transformer to read it.")
    balance_answers: float = flag(0.0, "Weight each answer's loss by its count to minus this power: 1 evens them out.")

    def __post_init__(self) -> None:
        self.model_name_or_path = at_revision(self.model_name_or_path, self.model_revision)
        require_at_least(16, self, "image_size")
        require_at_least(-1, self, "train_image_layers", "train_text_layers", "train_language_layers")
        require_at_least(0, self, "balance_answers")


@dataclass
class TrainerArguments(TrainingArguments):
    """transformers' arguments, with defaults that suit the machine, and a few more."""

    output_dir: str = flag("out/model", "The folder that the run writes to.")
    overwrite_output_dir: bool = flag(False, "Replace what an earlier run wrote in the output folder.")
    resume_from_checkpoint: str | None = flag(None, "A checkpoint-N folder, or `latest` for the last in --output_dir.")
    bf16: bool = flag(None, "Train in mixed precision. Default: where the hardware gains from it.")
    use_cpu: bool = flag(not torch.accelerator.is_available(), "Use the CPU. Default: where there is no GPU.")
    radam: bool = flag(False, "Optimise with RAdam in place of --optim.")
    backbone_learning_rate: float | None = flag(None, "The learning rate of the backbones. Default: --learning_rate.")
    remove_unused_columns: bool = False
    hub_strategy: str = "end"

    def __post_init__(self) -> None:
        require_at_least(1, self, "per_device_train_batch_size", "per_device_eval_batch_size")
        require_at_least(0, self, "seed", "data_seed", "learning_rate", "backbone_learning_rate", "weight_decay")
        require_at_least(1, self, "gradient_accumulation_steps")
        if self.num_train_epochs <= 0 and self.max_steps <= 0:
            raise InputError(f"--num_train_epochs must be more than 0, not {self.num_train_epochs:g}.")
        for own in fields(self):
            if own.name in UNSUPPORTED and getattr(self, own.name) not in (own.default, []):
                raise InputError(f"--{own.name} is one of transformers' flags that do not apply to clinvqa's runs.")
        self.use_cpu = self.use_cpu or parse_flag_from_env("ACCELERATE_USE_CPU")
        if self.fp16 and self.use_cpu:
            raise InputError("--fp16 needs a GPU. On a CPU, use --bf16.")
        self.bf16 = not self.fp16 and (has_fast_bf16(self.use_cpu) if self.bf16 is None else self.bf16)
        if self.bf16:
            warn_of_slow_bf16(self.use_cpu)
        launched = "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
        if launched and self.use_cpu and not distributed.is_initialized():  # transformers would leave out the timeout
            distributed.init_process_group(self.ddp_backend or "gloo", timeout=timedelta(seconds=self.ddp_timeout))
        self.load_best_model_at_end &= "no" not in (self.eval_strategy, self.save_strategy)
        # Trainer would upload the whole folder, with patients' file names, at every checkpoint.
        self.push_when_done, self.push_to_hub = self.push_to_hub, False
        super().__post_init__()
        bars_wanted.set(not self.disable_tqdm)
        self._n_gpu = min(self._n_gpu, 1)  # DataParallel would part the images from their questions


@dataclass
class RunArguments(TrainerArguments):
    feature_cache: bool = flag(True, "Keep the output of frozen encoders on disk instead of computing it each epoch.")
    augment: bool = flag(False, "Vary the training images: brightness, contrast, shift, rotation, blur and noise.")
    cached_views: int = flag(3, "With --augment and the cache: how many varied views of each image are kept.")
    question_budget: int | None = flag(None, "Run fewer epochs where they would add up to more questions than this.")
    refit: bool = flag(False, "After validating and calibrating, train anew on the training and validation splits.")
    calibration_twin: bool = flag(True, "If validation repeats training images, train twins to calibrate on new ones.")
    max_train_samples: int | None = flag(None, "Use only this many training questions.")
    max_eval_samples: int | None = flag(None, "Use only this many validation questions.")
    max_predict_samples: int | None = flag(None, "Use only this many test questions.")
    operating_point: list[str] | None = field(
        default=None, metadata={"help": "A value or group, and what to reach for it, as in: melanoma sensitivity 0.95."}
    )
    subgroups: list[str] | None = field(
        default=None, metadata={"help": "Columns, such as sex or age, within whose values to report the figures too."}
    )
    predictions_file: str | None = flag(None, "Score this table of another model's answers on the test split.")

    def __post_init__(self) -> None:
        require_at_least(1, self, "cached_views", "question_budget")
        require_at_least(1, self, "max_train_samples", "max_eval_samples", "max_predict_samples")
        read_aims(self.operating_point or [])
        if self.push_to_hub and not self.do_train:
            raise InputError("--push_to_hub uploads the model that a run trains, and this run trains none.")
        if self.predictions_file and (self.do_train or self.max_predict_samples):
            raise InputError("--predictions_file goes with neither --do_train nor --max_predict_samples.")
        if (
            self.predictions_file
            and Path(self.predictions_file).resolve() == Path(self.output_dir, "predictions.csv").resolve()
        ):
            raise InputError("The results would replace --predictions_file. Choose another --output_dir.")
        if (self.metric_for_best_model or "loss").removeprefix("eval_") not in EPOCH_FIGURES:
            raise InputError(f"--metric_for_best_model must be one of {', '.join(EPOCH_FIGURES)}.")
        super().__post_init__()


def at_revision(name: str | None, revision: str | None) -> str | None:
    """One name for both, so that no step can open another revision."""
    if not revision:
        return name
    if not name or "@" in name or Path(name).exists():
        raise InputError("--model_revision needs a model on the Hub, whose name has no revision of its own.")
    return f"{name}@{revision}"


def require_at_least(least: float, arguments: object, *names: str) -> None:
    for name in names:
        if (value := getattr(arguments, name)) is not None and not value >= least:
            raise InputError(f"--{name} must be at least {least}, not {value}.")
