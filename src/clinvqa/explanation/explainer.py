from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from clinvqa.configuration.errors import InputError
from clinvqa.explanation.evidence import log_odds
from clinvqa.explanation.grad_cam import GradCAM
from clinvqa.explanation.words import word_weights
from clinvqa.modeling.base import VQAOutput
from clinvqa.processing.images import ImageSource, read_image
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.processing.questions.beliefs import FactReading
from clinvqa.processing.replies import CANNOT_ANSWER, Answers, replies_to

# What each method's map shows.
METHODS = {
    "grad-cam": "Regions that the answer depends on",
    "hirescam": "Regions that favour this answer",
    "attention": "Regions that the model attends to",
}


@dataclass
class Explanation:
    image: Image.Image  # at full size, as `read_image` gives it
    question: str
    answer: str  # the one that is explained
    score: float
    answers: Answers  # the best five, as the pipeline gives them
    method: str
    heat: np.ndarray  # [side, side] from 0 to 1, in equal cells that cover the image. All 0 if no region counts.
    words: list[tuple[str, float]]  # each word, and the log-odds that the answer loses without it
    reason: str = ""  # why the model declines, if it does; then there is no map

    @property
    def caption(self) -> str:
        return METHODS[self.method] if self.heat.any() else "No region counts for this answer"

    @property
    def peak(self) -> tuple[float, float] | None:
        """The centre of the hottest cell as (x, y), in fractions of the image."""
        if not self.heat.any():
            return None
        row, column = np.unravel_index(self.heat.argmax(), self.heat.shape)
        return float(column + 0.5) / self.heat.shape[1], float(row + 0.5) / self.heat.shape[0]


def explain(
    vqa: VQAPipeline,
    image: ImageSource,
    question: str,
    answer: str | None = None,
    method: str = "grad-cam",
    *,
    decline: bool = True,
) -> Explanation:
    """Explains the model's best answer, or `answer`. For several questions on one image, an `Explainer` is faster."""
    return Explainer(vqa, image).explain(question, answer, method, decline=decline)


class Explainer:
    """Explains answers about one image, which it encodes once. Make a new one after the model's weights change."""

    def __init__(self, vqa: VQAPipeline, image: ImageSource) -> None:
        self.vqa, self.source, self.image = vqa, image, read_image(image)
        self.grad_cam: GradCAM | None = None

    @torch.no_grad()
    def explain(
        self,
        question: str,
        answer: str | None = None,
        method: str = "grad-cam",
        *,
        words: bool = True,
        layer: int | None = None,
        decline: bool = True,
    ) -> Explanation:
        """
        Args:
            question: The question.
            answer: Any answer that the model can give to it. By default its best.
            method: One of `METHODS`.
            words: Whether to weigh the question's words, which costs one more answer for each.
            layer: For "attention": the fusion layer to show. By default it is the decoder's attention for this
                answer, or the last fusion layer where the model has none.
            decline: `False` explains a forced answer where the model would decline.
        """
        if method not in METHODS:
            raise InputError(f"The method is {method!r}, but must be one of {', '.join(METHODS)}.")
        if layer is not None and method != "attention":
            raise InputError("A layer can be chosen for the attention method only.")
        named = None if answer is None else self.vqa.known_answers([answer])
        self.vqa.processor.tokenize([question])  # refuses an empty or overlong one
        reading, features = self.vqa.reader.read(question), self.features(method)
        logits = self.run(reading.wordings, features).logits
        reply = replies_to(self.vqa.model, [reading], logits, features, [0])[0]
        if decline and reply.reason:
            blank = np.zeros((1, 1), np.float32)
            return Explanation(
                self.image, question, CANNOT_ANSWER, 0.0, reply.ranked(), method, blank, [], reply.reason
            )
        if named and named.isdisjoint(reply.answers):
            raise InputError(f"{answer!r} is no answer to this question, which has {', '.join(reply.answers[:20])}.")
        chosen = [given in named for given in reply.answers].index(True) if named else reply.best
        place, for_it, against = reading.evidence(reply.answers[chosen], logits.float().cpu().numpy())
        wording = reading.wordings[place]

        def evidence(questions: list[str], features: Tensor) -> Tensor:
            return log_odds(self.run(questions, features).logits, for_it, against)

        if method != "attention" and self.grad_cam:
            heat = self.grad_cam.heat(lambda traced: evidence([wording], traced), net=method == "hirescam")
        else:
            likeliest = max(for_it, key=lambda index: logits[place, index], default=0)
            heat = attention_map(self.run([wording], features, output_attentions=True), likeliest, layer)
        weighs_words = words and not isinstance(reading, FactReading)  # the network never sees a claim's words
        return Explanation(
            image=self.image,
            question=question,
            answer=reply.answers[chosen],
            score=float(reply.scores[chosen]),
            answers=reply.ranked(decline=False),
            method=method,
            heat=heat.float().cpu().numpy() / (float(heat.max()) or 1),
            words=word_weights(question, lambda questions: evidence(questions, features)) if weighs_words else [],
        )

    def features(self, method: str) -> Tensor:
        """Grad-CAM needs an encoding of its own, with a graph. Otherwise the pipeline may have one already."""
        model, processor = self.vqa.model, self.vqa.processor
        if method != "attention" and not self.grad_cam:
            self.grad_cam = GradCAM(model.image_encoder, processor.pixel_values([self.image]).to(model.device))
        if self.grad_cam:
            return self.grad_cam.features.detach()
        return self.vqa.recent_images.encode([self.source], model, processor)

    def run(self, questions: list[str], features: Tensor, **options: Any) -> Any:
        model = self.vqa.model
        tokens = {name: ids.to(model.device) for name, ids in self.vqa.processor.tokenize(questions).items()}
        return model(**tokens, image_features=features, **options)


def attention_map(output: VQAOutput, answer: int, layer: int | None) -> Tensor:
    if not output.attentions:
        raise InputError("This model has no attention over the image's regions. Use grad-cam.")
    count = len(output.attentions)
    if layer is not None and not -count <= layer < count:
        raise InputError(f"The layer is {layer}, but the model has attention layers 0 to {count - 1}.")
    if layer is None and output.answer_attentions is not None and output.answer_attentions[0, answer].any():
        return output.answer_attentions[0, answer]
    return output.attentions[-1 if layer is None else layer][0]
