import torch
from torch import Tensor, nn
from torch.nn import functional as F


def is_traced() -> bool:
    """Whether this pass becomes a graph, which cannot branch on sizes and values as checks and shortcuts do."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def is_eager_on_cpu(inputs: Tensor) -> bool:
    return inputs.is_cpu and not is_traced()


def masked_mean(tokens: Tensor, mask: Tensor) -> Tensor:
    mask = mask.bool()[..., None]
    return tokens.masked_fill(~mask, 0).sum(1) / mask.sum(1)


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None, maps: list[Tensor] | None = None
) -> Tensor:
    """Multi-head attention on projected inputs, where a batch of one is shared by all rows of the other side.

    `mask` [batch, keys] is false on padding. The weights, averaged over heads, are appended to `maps`.
    """
    batch = key.shape[0] if query.shape[0] == 1 else query.shape[0]  # `len` would fix an export's batch size
    query, key, value = (
        x.unflatten(2, (heads, -1)).transpose(1, 2).expand(batch, -1, -1, -1) for x in (query, key, value)
    )
    mask = None if mask is None else mask[:, None, None]
    if maps is None and not (query.is_cpu and query.requires_grad):  # on a CPU, SDPA's backward is ten times slower
        return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    weights = (scores if mask is None else scores + mask.to(scores.dtype).log()).softmax(-1)
    if maps is not None:
        maps.append(weights.mean(1))
    return (weights @ value).transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)  # a bias would cancel in the softmax
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(
        self, queries: Tensor, memory: Tensor, mask: Tensor | None = None, maps: list[Tensor] | None = None
    ) -> Tensor:
        return self.output(attend(self.query(queries), self.key(memory), self.value(memory), self.heads, mask, maps))


def feed_forward(width: int, intermediate_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, intermediate_size), nn.ReLU(inplace=True), nn.Linear(intermediate_size, width)
    )


def projection(width: int, target_width: int) -> nn.Module:
    return nn.Identity() if width == target_width else nn.Linear(width, target_width)
