import torch
from torch import Tensor
from torch.nn import functional as F

from ..configuration.base import VQAConfig


def asymmetric_loss(logits: Tensor, labels: Tensor, gamma_positive: float, gamma_negative: float) -> Tensor:
    """Q2ATransformer's equation 4 for each question, in log space so that no logit overflows it."""
    right = F.one_hot(labels, logits.shape[1]).bool()
    margin = torch.where(right, logits, -logits)
    focus = (torch.where(right, gamma_positive, gamma_negative) * F.logsigmoid(-margin)).exp()
    return -(focus * F.logsigmoid(margin)).mean(1)


def answer_loss(logits: Tensor, labels: Tensor, config: VQAConfig) -> Tensor:
    """The mean loss of the questions whose label is not negative."""
    logits, known, labels = logits.float(), labels >= 0, labels.clamp(min=0)
    if config.loss == "asymmetric":
        losses = asymmetric_loss(logits, labels, config.gamma_positive, config.gamma_negative)
    else:
        losses = F.cross_entropy(logits, labels, reduction="none")
    if config.class_weights is not None:
        losses = losses * logits.new_tensor(config.class_weights)[labels]
    return (losses * known).sum() / known.sum().clamp(min=1)
