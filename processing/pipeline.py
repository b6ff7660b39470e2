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
from .questions.reader import Reader
from .recent_images import RecentImages
from .replies import Answers, Reply, replies_to

Pair = tuple[ImageSource, str]
LIST_BATCH_SIZE = 16


class VQAPipeline(PrivateByDefault, Pipeline):
    """Answers questions about images: `[{"score": …, "answer": …}, …]` for each question, best first.

    A `score` is the probability that the answer is right. A question or an image that the model was not trained for
    gets `[{"answer": "cannot answer", "score": 0.0, "reason": …}]`. One pipeline can serve several threads.
    """

    _load_processor = True
    _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False
    model: Any
    processor: Any

    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(model.eval(), **kwargs)
        self.recent_images = RecentImages()
        self._reader = Reader(model.config)

    @property
    def reader(self) -> Reader:
        """What the model can be asked. It follows changes to the config."""
        if not self._reader.follows(self.model.config):
            self._reader = Reader(self.model.config)
        return self._reader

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
            decline: `False` forces an answer where the model would decline.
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
        decline: bool | None = None,
        truncation: bool | None = None,
        timeout: float | None = None,
        padding: Any = None,  # batches are always padded
    ) -> tuple[dict, dict, dict]:
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"min_score is a probability between 0 and 1, not {min_score}.")
        candidates = None if candidate_answers is None else self.known_answers(candidate_answers)
        before = {"truncation": truncation, "timeout": timeout}
        after = {"top_k": top_k, "min_score": min_score, "candidates": candidates, "decline": decline}
        return without_none(before), {}, without_none(after)

    def known_answers(self, answers: Sequence[str]) -> set[str]:
        """The answers in the model's own spelling."""
        if isinstance(answers, str) or len(answers) == 0:
            raise InputError("candidate_answers must be a list of one or more answers.")
        known = {normalize_answer(answer): answer for answer in self.reader.possible_answers}
        if unknown := [answer for answer in answers if normalize_answer(answer) not in known]:
            raise InputError(f"The model does not know the answer {', '.join(map(repr, unknown))}.")
        return {known[normalize_answer(answer)] for answer in answers}

    def preprocess(self, pairs: list[Pair], truncation: bool = False, timeout: float = 30) -> dict[str, Any]:
        images, index = distinct_images([image for image, _ in pairs])
        images = [
            read_image(image, timeout=timeout) if isinstance(image, str) and is_url(image) else image
            for image in images
        ]
        questions = [question for _, question in pairs]
        self.processor.tokenize(questions, truncation)  # refuses an empty or overlong one before it is read
        readings = list(map(self.reader.read, questions))
        asked = [(text, place) for reading, place in zip(readings, index, strict=True) for text in reading.wordings]
        return {
            **self.processor.tokenize([text for text, _ in asked], truncation=True),
            "image_index": torch.tensor([place for _, place in asked]),
            "images": images,
            "readings": list(zip(readings, index, strict=True)),
        }

    def _forward(self, inputs: dict[str, Any]) -> list[Reply]:
        readings, places = zip(*inputs.pop("readings"), strict=True)
        features = self.recent_images.encode(inputs.pop("images"), self.model, self.processor)
        return replies_to(self.model, readings, self.model(**inputs, image_features=features).logits, features, places)

    def postprocess(self, replies: list[Reply], **options: Any) -> list[Answers]:
        return [reply.ranked(**options) for reply in replies]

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
