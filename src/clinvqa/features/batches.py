"""Makes a model's inputs from rows of the table, with the output of its frozen encoders taken from the cache."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import torch
import torchvision
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from clinvqa.features.augmentation import VQA_AUGMENTATION, seeded
from clinvqa.features.store import FeatureStore, fingerprint
from clinvqa.modeling.backbones import is_frozen
from clinvqa.modeling.base import VQAModel
from clinvqa.processing.processor import VQAProcessor, distinct

# Raise it when a change to the code alters the features of an unchanged image, question or backbone.
FEATURES_VERSION = "1"


class Example(NamedTuple):
    image: str
    digest: str  # of its pixels
    question: str
    label: int = -100  # Trainer's mark for "none"
    view: int = 0  # 0 is the image itself; any other number picks an augmented view


class Collator:
    """Turns examples into a batch. `prepare` fills the cache, and must have seen every example first."""

    def __init__(self, model: VQAModel, processor: VQAProcessor, cache: Path | None, bf16: bool = False) -> None:
        self.model, self.processor, self.bf16 = model, processor, bf16
        self.tokens: dict[str, Tensor] = {}
        self.image_folder = self.question_folder = None
        self.images: FeatureStore | None = None
        self.questions: FeatureStore | None = None
        if cache is None:
            return
        common = (FEATURES_VERSION, transformers.__version__, torchvision.__version__, f"bf16={bf16}")
        image_key = None
        if is_frozen(model.image_encoder):
            encoder = model.image_encoder
            shape = f"{model.config.vision_config.to_json_string()}{encoder.grid_size} {encoder.inner_layers}"
            preprocessing = processor.image_processor.to_json_string() + repr(VQA_AUGMENTATION)
            image_key = fingerprint(*common, encoder, shape, preprocessing)
            self.image_folder = cache / image_key
        if is_frozen(model.question_encoder) and (image_key or not model.question_sees_image):
            seen = f"{image_key}{model.config.use_image}" if model.question_sees_image else ""
            key = fingerprint(*common, model.question_encoder, model.config.text_config.to_json_string(), seen)
            self.question_folder = cache / key

    def __call__(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        batch = self.question_inputs(examples) | self.image_inputs(examples)
        if self.questions is not None:
            features = [self.questions[self.question_key(example)] for example in examples]
            batch["question_features"] = pad_sequence(features, batch_first=True)
        return batch | {"labels": torch.tensor([example.label for example in examples])}

    @torch.no_grad()
    def prepare(self, examples: Iterable[Example]) -> None:
        examples = list(examples)
        for question in {example.question for example in examples} - self.tokens.keys():
            self.tokens[question] = self.processor.tokenize([question])["input_ids"][0]
        on_cpu = self.model.device.type == "cpu"
        with thawed(self.model.eval()), torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bf16):
            if self.image_folder:
                self.images = self.images or FeatureStore(self.image_folder)
                by_key = {self.image_key(example): example for example in examples}
                self.images.fill(by_key, self.encode_images, 4 if on_cpu else 64, "Encoding images")
            if self.question_folder:
                self.questions = self.questions or FeatureStore(self.question_folder)
                # Batches share their images where that saves work, and else their length.
                examples.sort(
                    key=self.image_key if self.model.question_sees_image else lambda e: len(self.tokens[e.question])
                )
                by_key = {self.question_key(example): example for example in examples}
                self.questions.fill(by_key, self.encode_questions, 32 if on_cpu else 256, "Encoding questions")

    @property
    def holds_untuned_vectors(self) -> bool:
        return self.images is not None and self.model.image_encoder.reference is None

    @torch.no_grad()
    def untuned_vectors(self, examples: Sequence[Example]) -> Tensor:
        """For each example's image, [examples, width], the vector by which a model tells whether it is strange."""
        if self.images is not None and self.holds_untuned_vectors:
            return torch.stack([self.images[self.image_key(example)][0].float() for example in examples])
        batches = (self.pixel_values(examples[start : start + 16]) for start in range(0, len(examples), 16))
        features = (self.model.encode_images(pixel_values.to(self.model.device)) for pixel_values in batches)
        return torch.cat([self.model.image_encoder.unpack(batch).untuned.float().cpu() for batch in features])

    def image_key(self, example: Example) -> str:
        return f"{example.digest}/{example.view}"

    def question_key(self, example: Example) -> str:
        """By tokens, not by text, so that the key covers the tokenizer."""
        image = self.image_key(example) if self.model.question_sees_image else ""
        return fingerprint(str(self.tokens[example.question].tolist()), image)

    def question_inputs(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        tokens = [self.tokens[example.question] for example in examples]
        input_ids = pad_sequence(tokens, batch_first=True, padding_value=self.processor.tokenizer.pad_token_id)
        lengths = torch.tensor([len(row) for row in tokens])
        return {"input_ids": input_ids, "attention_mask": (torch.arange(input_ids.shape[1]) < lengths[:, None]).long()}

    def image_inputs(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        shown, places = distinct(examples, self.image_key)
        index = {"image_index": torch.tensor(places)}
        if self.images is None:
            return index | {"pixel_values": self.pixel_values(shown)}
        return index | {"image_features": torch.stack([self.images[self.image_key(example)] for example in shown])}

    def pixel_values(self, examples: Iterable[Example]) -> Tensor:
        views = []
        for example in examples:
            image = self.processor.resize(example.image)
            views.append(seeded(VQA_AUGMENTATION, image, self.image_key(example)) if example.view else image)
        return self.processor.normalize(views)

    def encode_images(self, examples: Sequence[Example]) -> Sequence[Tensor]:
        return self.stored(self.model.encode_images(self.pixel_values(examples).to(self.model.device))).unbind()

    def encode_questions(self, examples: list[Example]) -> Sequence[Tensor]:
        inputs = self.question_inputs(examples) | (
            self.image_inputs(examples) if self.model.question_sees_image else {}
        )
        features = self.stored(
            self.model.encode_questions(**{name: x.to(self.model.device) for name, x in inputs.items()})
        )
        return [row[: len(self.tokens[example.question])] for row, example in zip(features, examples, strict=True)]

    def stored(self, features: Tensor) -> Tensor:
        return features.bfloat16() if self.bf16 else features


@contextmanager
def thawed(model: VQAModel) -> Iterator[None]:
    """Autocast converts a frozen weight anew for each image, and any other only once."""
    frozen = [weight.requires_grad_() for weight in model.parameters() if not weight.requires_grad]
    try:
        yield
    finally:
        for weight in frozen:
            weight.requires_grad_(False)
