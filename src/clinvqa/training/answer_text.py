"""Starts each answer's weights from the meaning of its text, so that rare answers borrow from related ones."""

import logging

import torch

from clinvqa.modeling.base import VQAModel
from clinvqa.modeling.layers import masked_mean
from clinvqa.processing.processor import VQAProcessor

logger = logging.getLogger(__name__)
ROW_NORM = 2.8  # chosen on the validation split of VQA-Med 2019


@torch.no_grad()
def start_from_answer_text(model: VQAModel, processor: VQAProcessor) -> None:
    scorer = model.answer_scorer()
    if scorer is None or not model.backbones().get("text_config"):  # the paper's decoder, PitVQA-Net, the LSTM
        logger.info("This model has no linear head or no text backbone, so its answers start from random weights")
        return
    answers, vectors = list(model.config.id2label.values()), []
    for start in range(0, len(answers), 64):
        tokens = processor.tokenize(answers[start : start + 64], truncation=True)
        vectors.append(masked_mean(model.eval().encode_questions(**tokens), tokens["attention_mask"]))
    meanings = torch.cat(vectors)
    left, strengths, _ = torch.linalg.svd(meanings - meanings.mean(0), full_matrices=False)
    components = (left * strengths)[:, : model.config.hidden_size]
    scale = ROW_NORM / components.square().sum(1).mean().sqrt().clamp(min=1e-3)
    scorer.weight.zero_()[:, : components.shape[1]] = scale * components
