from torch import Tensor


def log_odds(logits: Tensor, for_it: list[int], against: list[int]) -> Tensor:
    """What explanations explain: some answers against others. Unlike a score, this still moves near certainty."""
    logits = logits.float()
    if not (for_it and against):  # an answer that cannot be otherwise depends on nothing
        return logits[:, 0].mul(0)
    return logits[:, for_it].logsumexp(1) - logits[:, against].logsumexp(1)
