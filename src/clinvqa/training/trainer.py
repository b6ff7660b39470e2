from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from math import inf, nextafter
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import Sampler
from transformers import PrinterCallback, ProgressCallback, Trainer
from transformers.integrations import get_reporting_integration_callbacks

from clinvqa.configuration.errors import InputError
from clinvqa.disk import writing_to
from clinvqa.settings.arguments import TrainerArguments
from clinvqa.training.progress import Progress
from clinvqa.training.resuming import begin_checkpoint, own_checkpoints, remove_checkpoints
from clinvqa.training.sampling import EpochSampler


class SampledTrainer(Trainer):
    """transformers' Trainer on a `TrainingSet`, with a learning rate of their own for pretrained layers."""

    args: TrainerArguments

    def __init__(self, model: nn.Module, args: TrainerArguments, identity: dict[str, Any], **parts: Any) -> None:
        # Trainer's own limit would delete whatever is named like a checkpoint, a user's copy of one too.
        self.identity, self.limit, self.folder = identity, args.save_total_limit, Path(args.output_dir)
        args = copy(args)
        args.save_total_limit = None
        with blaming("--report_to"):
            for tracker in get_reporting_integration_callbacks(args.report_to):
                tracker()
        super().__init__(model, args, **parts)
        with blaming("--optim"):
            self.create_optimizer()
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.add_callback(Progress)

    def train(self, resume_from: Path | None = None) -> Any:
        continues = resume_from is not None and resume_from.resolve().parent == self.folder.resolve()
        if self.args.should_save and self.args.save_strategy != "no" and not continues:
            remove_checkpoints(self.folder)  # an earlier run's, only now that this one is sure to start
        return super().train(str(resume_from) if resume_from else None)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        with writing_to(self.folder):
            if self.args.should_save:
                begin_checkpoint(self.folder / f"checkpoint-{self.state.global_step}", self.identity)
            self.accelerator.wait_for_everyone()
            super()._save_checkpoint(model, trial)
        self.accelerator.wait_for_everyone()
        if self.args.should_save and self.limit:
            kept = own_checkpoints(self.folder)[-self.limit :]
            remove_checkpoints(self.folder, [*kept, self.folder / f"checkpoint-{self.state.best_global_step}"])

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler:
        return EpochSampler(self.train_dataset, self.args.seed if self.args.data_seed is None else self.args.data_seed)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            network: Any = self.model
            pretrained = {weight for backbone in network.backbones().values() for weight in backbone.parameters()}
            groups: dict[tuple[float, float], list[nn.Parameter]] = {}
            for weight in filter(lambda weight: weight.requires_grad, network.parameters()):
                rate = self.args.backbone_learning_rate if weight in pretrained else None
                decay = self.args.weight_decay if weight.ndim > 1 else 0.0
                groups.setdefault((self.args.learning_rate if rate is None else rate, decay), []).append(weight)
            optimizer, options = self.get_optimizer_cls_and_kwargs(self.args)
            if self.args.radam:
                betas = (self.args.adam_beta1, self.args.adam_beta2)
                optimizer, options = torch.optim.RAdam, {"betas": betas, "eps": self.args.adam_epsilon}
            self.optimizer = optimizer(
                [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
                **options,
            )
        return self.optimizer

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        """Of equally good epochs the last wins: a small validation split is answered perfectly long before the end."""
        if self.state.best_metric is not None:
            self.state.best_metric = nextafter(self.state.best_metric, -inf if self.args.greater_is_better else inf)
        return super()._determine_best_metric(metrics, trial)

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # Trainer's estimate is for language models, and counts the parameters anew at each step


@contextmanager
def blaming(flag: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, RuntimeError, ValueError) as error:  # a tracker or an optimiser that is not installed
        raise InputError(f"{flag}: {error}") from error
