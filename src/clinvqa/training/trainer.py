from math import inf, nextafter
from typing import Any

import torch
from torch import nn
from torch.utils.data import Sampler
from transformers import Trainer

from clinvqa.training.arguments import TrainerArguments
from clinvqa.training.sampling import EpochSampler


class SampledTrainer(Trainer):
    """transformers' Trainer on a `TrainingSet`, with a learning rate of their own for pretrained layers."""

    args: TrainerArguments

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
