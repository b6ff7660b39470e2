from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from os import PathLike
from typing import Any

import torch
from transformers import Pipeline

from ..configuration.errors import InputError
from ..configuration.hub import PrivateByDefault
from .answers import normalize_answer
from .images import ImageSource, is_url, read_image
from .processor import distinct_images, is_one_image, is_one_question
from .recent_images import RecentImages

Pair = tuple[ImageSource, str]
Answers = list[dict[str, Any]]
LIST_BATCH_SIZE = 16


class VQAPipeline(PrivateByDefault, Pipeline):
    """Answers questions about images: `[{"score": …, "answer": …}, …]` for each question, best first.

    A `score` is the probability that the answer is right. One pipeline can serve several threads.
    """

    _load_processor = True
    _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False
    model: Any
    processor: Any

    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(model.eval(), **kwargs)
        self.recent_images = RecentImages()

    def __call__(
        self,
        image: Any = None,
        question: Any = None,
        *,
        batch_size: int | None = None,
        num_workers: int | None = None,
        **options: Any,
    ) -> Any:
        """
        Args:
            image: An image (a path, URL, base64 text, open file, PIL image, array or tensor), or a list or column of
                them. Without `question`: a dict with `image` and `question`, a list of such dicts, or a generator or
                dataset of them, for which the answers come as an iterator.
            question: A question, or a list or column of them. Two lists give every pairing, question by question.
            batch_size: How many questions are answered together. The answers do not depend on it.
            num_workers: Accepted as by every pipeline. Images are read in this process.
            top_k: How many answers to give, 5 by default.
            min_score: Answers with a lower score are left out, so an empty list means that the model abstains.
            candidate_answers: The answers to choose from. Their scores stay as they are among all answers.
            truncation: Whether a question that is too long is cut. By default it is an error.
            timeout: How many seconds to wait for a URL.
        """
        defaults = (self._preprocess_params, self._forward_params, self._postprocess_params)
        given = self._sanitize_parameters(**options)
        params = [{**default, **own} for default, own in zip(defaults, given, strict=True)]
        batch_size = self._batch_size if batch_size is None else batch_size
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}.")

        single = is_one_image(image)
        rows = [image] if single else image
        if question is None:
            pairs: Iterable[Pair] = map(as_pair, rows)
            if not isinstance(rows, list | tuple):
                return self.stream(pairs, batch_size or 1, params)
        else:
            single = single and is_one_question(question)
            questions = [question] if is_one_question(question) else question
            pairs = ((row, text) for text, row in product(questions, rows))
        answers = self.answer_all(list(pairs), batch_size or LIST_BATCH_SIZE, params)
        return answers[0] if single else answers

    def answer_all(self, pairs: list[Pair], batch_size: int, params: list[dict]) -> list[Answers]:
        """Works image by image, so that each is encoded once however long the list is."""
        places = distinct_images([image for image, _ in pairs])[1]
        order = sorted(range(len(pairs)), key=places.__getitem__)
        answers = dict(zip(order, self.stream((pairs[index] for index in order), batch_size, params), strict=True))
        return [answers[index] for index in range(len(pairs))]

    def stream(self, pairs: Iterable[Pair], batch_size: int, params: list[dict]) -> Iterator[Answers]:
        pairs = iter(pairs)
        while batch := list(islice(pairs, batch_size)):
            yield from self.run_single(batch, *params)

    def _sanitize_parameters(
        self,
        top_k: int | None = None,
        min_score: float | None = None,
        candidate_answers: Sequence[str] | None = None,
        truncation: bool | None = None,
        timeout: float | None = None,
        padding: Any = None,  # batches are always padded
    ) -> tuple[dict, dict, dict]:
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"min_score is a probability between 0 and 1, not {min_score}.")
        candidates = None if candidate_answers is None else self.answer_ids(candidate_answers)
        before = {"truncation": truncation, "timeout": timeout}
        after = {"top_k": top_k, "min_score": min_score, "candidates": candidates}
        return without_none(before), {}, without_none(after)

    def answer_ids(self, answers: Sequence[str]) -> list[int]:
        if isinstance(answers, str) or len(answers) == 0:
            raise InputError("candidate_answers must be a list of one or more answers.")
        known = {normalize_answer(answer): index for index, answer in self.model.config.id2label.items()}
        if unknown := [answer for answer in answers if normalize_answer(answer) not in known]:
            raise InputError(f"The model does not know the answer {', '.join(map(repr, unknown))}.")
        return sorted({known[normalize_answer(answer)] for answer in answers})

    def preprocess(self, pairs: list[Pair], truncation: bool = False, timeout: float = 30) -> dict[str, Any]:
        images, index = distinct_images([image for image, _ in pairs])
        images = [
            read_image(image, timeout=timeout) if isinstance(image, str) and is_url(image) else image
            for image in images
        ]
        tokens = self.processor.tokenize([question for _, question in pairs], truncation)
        return {**tokens, "image_index": torch.tensor(index), "images": images}

    def _forward(self, inputs: dict[str, Any]) -> torch.Tensor:
        features = self.recent_images.encode(inputs.pop("images"), self.model, self.processor)
        return self.model.scores(self.model(**inputs, image_features=features).logits)

    def postprocess(
        self, scores: torch.Tensor, top_k: int = 5, min_score: float = 0, candidates: list[int] | None = None
    ) -> list[Answers]:
        ids = torch.arange(scores.shape[1]) if candidates is None else torch.tensor(candidates)
        best = scores[:, ids].topk(min(top_k, len(ids)))
        labels = self.model.config.id2label
        return [
            [{"score": score, "answer": labels[index]} for score, index in zip(*row, strict=True) if score >= min_score]
            for row in zip(best.values.tolist(), ids[best.indices].tolist(), strict=True)
        ]

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        """Saves the whole checkpoint: transformers' own method leaves the processor out."""
        if kwargs.get("push_to_hub"):
            return super().save_pretrained(save_directory, **kwargs)
        # The backbones' published key names open in every version of transformers.
        self.model.save_pretrained(save_directory, **{"save_original_format": True, **kwargs})
        self.processor.save_pretrained(save_directory)
        return None


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def as_pair(row: Any) -> Pair:
    if not isinstance(row, Mapping) or not {"image", "question"} <= row.keys():
        raise InputError("Give an image and a question, or dicts with the keys 'image' and 'question'.")
    return row["image"], row["question"]
