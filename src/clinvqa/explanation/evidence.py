import torch
from torch import Tensor


def log_odds(logits: Tensor, answer: int) -> Tensor:
    """What explanations explain: an answer against all others. Unlike its score, this still moves near certainty."""
    logits = logits.float()
    others = logits.index_fill(1, torch.tensor(answer, device=logits.device), torch.finfo(logits.dtype).min)
    return logits[:, answer] - others.logsumexp(1)
