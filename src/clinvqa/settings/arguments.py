"""The flags of a training run, beside those of the data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from transformers import TrainingArguments

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import flag
from clinvqa.process import has_fast_bf16, warn_of_slow_bf16
from clinvqa.progress import bars_wanted

EPOCH_FIGURES = ("loss", "accuracy", "balanced_accuracy", "macro_f1", "macro_recall")


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(None, "A checkpoint to evaluate or to train further.")
    architecture: Literal["q2atransformer", "pitvqa-net", "joint-embedding"] = flag("q2atransformer", "What to build.")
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
        require_at_least(16, self, "image_size")


@dataclass
class TrainerArguments(TrainingArguments):
    """transformers' arguments, with defaults that suit the machine, and a few more."""

    output_dir: str = flag("out/model", "Where the model goes.")
    overwrite_output_dir: bool = flag(False, "Replace what an earlier run wrote in the output folder.")
    resume_from_checkpoint: str | None = flag(None, "A checkpoint-N folder, or `latest` for the last in --output_dir.")
    bf16: bool = flag(has_fast_bf16(), "Train in mixed precision. Default: where the hardware gains from it.")
    use_cpu: bool = flag(not torch.accelerator.is_available(), "Train on the CPU. Default: where there is no GPU.")
    radam: bool = flag(False, "Optimise with RAdam in place of --optim.")
    backbone_learning_rate: float | None = flag(None, "The learning rate of the backbones. Default: --learning_rate.")

    def __post_init__(self) -> None:
        require_at_least(1, self, "per_device_train_batch_size", "per_device_eval_batch_size")
        require_at_least(0, self, "seed", "data_seed", "learning_rate", "backbone_learning_rate")
        if self.dataloader_drop_last or self.train_sampling_strategy != "random":
            raise InputError("--dataloader_drop_last and --train_sampling_strategy do not apply: every row counts.")
        self.bf16 = self.bf16 and not self.fp16
        if self.bf16:
            warn_of_slow_bf16()
        self.load_best_model_at_end &= "no" not in (self.eval_strategy, self.save_strategy)
        self.remove_unused_columns = False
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
    max_train_samples: int | None = flag(None, "Use only this many training questions.")
    max_eval_samples: int | None = flag(None, "Use only this many validation questions.")
    max_predict_samples: int | None = flag(None, "Use only this many test questions.")
    predictions_file: str | None = flag(None, "Score this table of another model's answers on the test split.")

    def __post_init__(self) -> None:
        require_at_least(1, self, "cached_views", "question_budget")
        require_at_least(1, self, "max_train_samples", "max_eval_samples", "max_predict_samples")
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


def require_at_least(least: int, arguments: object, *names: str) -> None:
    for name in names:
        if (value := getattr(arguments, name)) is not None and value < least:
            raise InputError(f"--{name} must be at least {least}, not {value}.")
