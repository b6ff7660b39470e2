"""The papers' equations as written, on a model's weights: slow, and free of the model's own code.

The tests check the models against them, and the benchmarks time them. Each question comes with its own image.
"""

import math

import torch
from torch.nn import functional as F


def linear(layer, x):
    return F.linear(x, layer.weight, layer.bias)


def norm(layer, x):
    return F.layer_norm(x, x.shape[-1:], layer.weight, layer.bias)


def ffn(layers, x):
    return linear(layers[2], linear(layers[0], x).relu())


def msa(layer, queries, memory, padding=None):
    q, k, v = linear(layer.query, queries), linear(layer.key, memory), linear(layer.value, memory)
    q, k, v = (x.reshape(len(x), x.shape[1], layer.heads, -1).transpose(1, 2) for x in (q, k, v))
    scores = q @ k.transpose(2, 3) / math.sqrt(q.shape[-1])
    if padding is not None:
        scores = scores.masked_fill(padding[:, None, None, :], -math.inf)
    return linear(layer.output, (scores.softmax(-1) @ v).transpose(1, 2).reshape(queries.shape))


def q2atransformer(model, pixel_values, input_ids, attention_mask):
    """The logits of equations 1 to 3, for a Swin backbone."""
    f_i = linear(model.image_projection, model.image_encoder.backbone(pixel_values).last_hidden_state)
    f_q = model.question_projection(model.question_encoder.backbone(input_ids, attention_mask).last_hidden_state)

    f = torch.cat([f_i, f_q], dim=1)
    padding = torch.cat([attention_mask.new_ones(f_i.shape[:2]), attention_mask], dim=1) == 0
    for layer in model.fusion.layers:
        x = norm(layer.attention_norm, f)
        f = f + msa(layer.attention, x, x, padding)
        f = f + ffn(layer.feed_forward, norm(layer.feed_forward_norm, f))
    f_f = linear(model.head.projection, linear(model.fusion.output, norm(model.fusion.norm, f)))

    a = model.head.embeddings.weight.repeat(len(f_f), 1, 1)
    for layer in model.head.layers:
        a = norm(layer.self_norm, a + msa(layer.self_attention, a, a))
        a = norm(layer.cross_norm, a + msa(layer.cross_attention, a, f_f, padding))
        a = norm(layer.feed_forward_norm, a + ffn(layer.feed_forward, a))
    return (a * model.head.classifier.weight).sum(-1) + model.head.classifier.bias


def asymmetric_loss(logits, labels, gamma_positive=1, gamma_negative=4):
    """Equation 4, with its minus sign."""
    p, y = logits.sigmoid(), F.one_hot(labels, logits.shape[1])
    return -torch.where(y == 1, (1 - p) ** gamma_positive * p.log(), p**gamma_negative * (1 - p).log()).mean()


def pitvqa_net(model, pixel_values, input_ids, attention_mask):
    """Figure 2, on transformers' own BLIP and GPT-2 forward passes."""
    image = model.image_encoder.backbone(pixel_values, interpolate_pos_encoding=True).last_hidden_state
    grounded = model.question_encoder.backbone(input_ids, attention_mask, encoder_hidden_states=image).last_hidden_state
    hidden = model.language_model(inputs_embeds=grounded, attention_mask=attention_mask).last_hidden_state
    pooled = (hidden * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)
    features = linear(model.excitation.features, pooled)
    return linear(model.classifier, model.excitation.norm(features * linear(model.excitation.gate, features).sigmoid()))
