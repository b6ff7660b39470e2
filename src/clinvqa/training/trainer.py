from math import inf, nextafter
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import Sampler
from transformers import PrinterCallback, ProgressCallback, Trainer

from clinvqa.configuration.errors import InputError
from clinvqa.training.arguments import TrainerArguments
from clinvqa.training.output_folder import remove_checkpoints
from clinvqa.training.progress import Progress
from clinvqa.training.sampling import EpochSampler


class SampledTrainer(Trainer):
    """transformers' Trainer on a `TrainingSet`, with a learning rate of their own for pretrained layers."""

    args: TrainerArguments

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().__init__(*args, **kwargs)
            self.create_optimizer()
        except (ImportError, RuntimeError, ValueError) as error:  # a tracker or an optimiser that is not installed
            raise InputError(f"Check --report_to and --optim: {error}") from error
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.add_callback(Progress)

    def train(self, resume_from: str | None = None) -> Any:
        folder = Path(self.args.output_dir)
        continues = resume_from is not None and Path(resume_from).resolve().parent == folder.resolve()
        if self.args.should_save and self.args.save_strategy != "no" and not continues:
            remove_checkpoints(folder)  # an earlier run's, only now that this one is sure to start
        return super().train(resume_from)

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
            optimizer, options = (
                (torch.optim.RAdam, {}) if self.args.radam else self.get_optimizer_cls_and_kwargs(self.args)
            )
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
