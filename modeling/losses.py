import torch
from torch import Tensor
from torch.nn import functional as F

from ..configuration.base import VQAConfig
from ..configuration.errors import InputError


def asymmetric_loss(logits: Tensor, targets: Tensor, gamma_positive: float, gamma_negative: float) -> Tensor:
    """Q2ATransformer's equation 4 for each question, in log space so that no logit overflows it."""
    log_yes, log_no = F.logsigmoid(logits), F.logsigmoid(-logits)
    if_right, if_wrong = (gamma_positive * log_no).exp() * log_yes, (gamma_negative * log_yes).exp() * log_no
    return -(targets * if_right + (1 - targets) * if_wrong).mean(1)


def as_targets(labels: Tensor, questions: int, answers: int) -> Tensor:
    """Answer ids or label vectors as [questions, answers], from 0 to 1. A negative id gives a row of zeros."""
    if labels.shape == (questions, answers):
        return labels.float()
    if labels.shape != (questions,) or labels.is_floating_point():
        raise InputError(
            f"labels must be {questions} integer answer ids, or {questions} vectors of {answers} scores, "
            f"not {labels.dtype} of shape {list(labels.shape)}."
        )
    return F.one_hot(labels.long().clamp(min=0), answers).float() * (labels >= 0)[:, None]


def answer_loss(logits: Tensor, labels: Tensor, config: VQAConfig) -> Tensor:
    """The mean loss of the questions that have a right answer."""
    logits, targets = logits.float(), as_targets(labels, *logits.shape)
    known = targets.sum(1) > 0
    shares = F.normalize(targets, p=1)
    if config.loss == "asymmetric":
        smoothed = torch.lerp(targets, torch.full_like(targets, 1 / targets.shape[1]), config.label_smoothing)
        losses = asymmetric_loss(logits, smoothed, config.gamma_positive, config.gamma_negative)
    else:
        losses = F.cross_entropy(logits, shares, reduction="none", label_smoothing=config.label_smoothing)
    if config.class_weights is not None:
        losses = losses * (shares * logits.new_tensor(config.class_weights)).sum(1)
    return (losses * known).sum() / known.sum().clamp(min=1)
