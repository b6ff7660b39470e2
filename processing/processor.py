import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from transformers import AutoTokenizer, BatchFeature, PreTrainedConfig, ProcessorMixin, ViTImageProcessor
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers.utils import IMAGE_PROCESSOR_NAME, cached_file, logging
from typing_extensions import Self

from ..configuration.downloads import download_options
from ..configuration.errors import InputError
from ..configuration.export import ENTRY, export_code
from ..configuration.hub import PrivateByDefault
from .images import ImageSource, read_image

logger = logging.get_logger(__name__)
MAX_QUESTION_TOKENS = 512
MAX_TOKEN_LENGTH = 100  # characters, past which WordPiece gives up on a word
TOKENIZING = Lock()  # a fast tokenizer keeps the padding and truncation of a call as its own state
Item = TypeVar("Item")


class Rows(BatchFeature):
    """Inputs with one image for each question.

    `image_index` can be read, but is not among the items: stacked with other rows, it would name the wrong images.
    """

    def __getitem__(self, name: str) -> Any:
        if name == "image_index" and name not in self.data:
            ids = torch.as_tensor(self.data["input_ids"])
            return torch.arange(len(ids), device=ids.device)
        return super().__getitem__(name)

    @property
    def image_index(self) -> torch.Tensor:
        return self["image_index"]


class VQAProcessor(PrivateByDefault, ProcessorMixin):
    """Turns images and questions into the inputs of any architecture.

    An image is scaled to a square and never cropped, so nothing at its edge is lost and heat maps cover all of it.
    """

    image_processor: Any
    tokenizer: Any

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        super().__init__(image_processor, tokenizer)
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder):  # what transformers makes of missing files
            raise InputError(f"{tokenizer.name_or_path} has no tokenizer files, such as tokenizer.json.")
        if tokenizer.pad_token is None:
            raise InputError(f"{tokenizer.name_or_path} cannot encode questions: its tokenizer has no padding token.")
        self.auto_map = {"AutoProcessor": f"{ENTRY}.VQAProcessor"}

    @classmethod
    def from_backbones(
        cls,
        image_backbone: str,
        tokenizer: Any,
        image_size: int = 224,
        revisions: Mapping[str, str] | None = None,
        hub_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """The processor for `VQAModel.from_backbones`. `tokenizer` is the text backbone's name, or a tokenizer."""
        revisions, hub_options = revisions or {}, hub_options or {}
        if isinstance(tokenizer, str):
            options = download_options(tokenizer, revision=revisions.get(tokenizer), **hub_options)
            tokenizer = AutoTokenizer.from_pretrained(tokenizer, **options)
        revision = revisions.get(image_backbone)
        return cls(image_processor_for(image_backbone, image_size, revision=revision, **hub_options), tokenizer)

    def __call__(
        self,
        images: Any = None,
        text: Any = None,
        return_tensors: str = "pt",
        padding: bool | str = True,
        truncation: bool | str = False,
        max_length: int | None = None,
    ) -> BatchFeature:
        """`input_ids` and `attention_mask` for the text, and `pixel_values` for the images.

        Args:
            images: One image for all questions, or a list or column with one for each. An image that is repeated is
                prepared once, and `image_index` then tells each question's image.
            text: A question, or a list or column of them.
            return_tensors: `"pt"` or `"np"`.
            padding: `"max_length"` makes rows that can be stored apart and stacked in any order: each has the same
                length and an image of its own. Any other value pads to the longest question.
            truncation: Whether a question that is too long is cut. By default it is an error.
            max_length: The most tokens that a question may have. By default, the most that the model takes.
        """
        sources = []
        if images is not None:
            sources = [images] if is_one_image(images) else list(images)
        if text is None:
            return BatchFeature({"pixel_values": self.pixel_values(sources)}, tensor_type=return_tensors)
        questions = [text] * max(len(sources), 1) if is_one_question(text) else list(text)
        whole_rows = padding == "max_length"
        inputs = self.tokenize(questions, truncation not in (False, None, "do_not_truncate"), max_length, whole_rows)
        if not sources:
            return BatchFeature(inputs, tensor_type=return_tensors)
        if len(sources) not in (1, len(questions)):
            raise InputError(f"Got {len(sources)} images for {len(questions)} questions: give one, or one each.")
        sources, places = distinct_images(sources)
        pixel_values, index = self.pixel_values(sources), torch.tensor(places).expand(len(questions)).contiguous()
        if whole_rows or len(sources) == len(questions):
            return Rows({**inputs, "pixel_values": pixel_values[index]}, tensor_type=return_tensors)
        return BatchFeature({**inputs, "pixel_values": pixel_values, "image_index": index}, tensor_type=return_tensors)

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        """A data collator for rows with `image`, `question` and, for training, a `label`: an answer id or vector."""
        batch = dict(self([row["image"] for row in rows], [row["question"] for row in rows]))
        if "label" in rows[0]:
            batch["labels"] = torch.stack([torch.as_tensor(row["label"]) for row in rows])
        return batch

    def resize(self, source: ImageSource) -> Image.Image:
        """The image in RGB at the model's size."""
        return self.scale(read_image(source))

    def scale(self, image: Image.Image) -> Image.Image:
        size = self.image_processor.size
        return image.resize((size["width"], size["height"]), Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB")

    def pixel_values(self, sources: Sequence[ImageSource]) -> torch.Tensor:
        return self.normalize(in_threads(self.resize, sources))

    def normalize(self, resized: Sequence[Image.Image]) -> torch.Tensor:
        return self.image_processor(list(resized), do_resize=False, return_tensors="pt")["pixel_values"]

    @property
    def max_question_tokens(self) -> int:
        return min(self.tokenizer.model_max_length, MAX_QUESTION_TOKENS)

    def tokenize(
        self,
        questions: Sequence[Any],
        truncation: bool = False,
        max_length: int | None = None,
        pad_to_limit: bool = False,
    ) -> dict[str, torch.Tensor]:
        limit = self.max_question_tokens if max_length is None else max_length
        shortest = self.tokenizer.num_special_tokens_to_add() + 1
        if not shortest <= limit <= self.max_question_tokens:
            raise InputError(f"max_length must be from {shortest} to {self.max_question_tokens}, not {max_length}.")
        if len(questions) == 0:
            raise InputError("Give at least one question.")
        for question in questions:
            if not isinstance(question, str) or not question.strip():
                raise InputError(f"A question must be text that is not empty, but one is {question!r}.")
            if len(question) > limit * MAX_TOKEN_LENGTH and not truncation:
                raise too_long(question, limit)
        with TOKENIZING:
            tokens = self.tokenizer(
                list(questions),
                padding="max_length" if pad_to_limit else "longest",
                padding_side="right",
                truncation=True,
                max_length=limit if truncation else limit + 1,
                return_tensors="pt",
            )
        lengths = tokens["attention_mask"].sum(1)
        if lengths.max() > limit:
            raise too_long(questions[lengths.argmax()], limit)
        return {name: tokens[name][:, :limit].contiguous() for name in ("input_ids", "attention_mask")}

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> Any:
        saved = super().save_pretrained(save_directory, **kwargs)
        export_code(save_directory)
        return saved


def is_one_image(value: Any) -> bool:
    """Whether this is one image or row, and not a list, column or stream of them."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "OSU"  # a table's column of paths or images
    if isinstance(value, str | bytes | bytearray | Mapping | torch.Tensor) or hasattr(value, "read"):
        return True
    return not hasattr(value, "__iter__") and not hasattr(value, "__getitem__")  # a torch Dataset has only the second


def is_one_question(value: Any) -> bool:
    return isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Decoding and scaling release the GIL, and may use the cores that the model has."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, items))


def too_long(question: str, limit: int) -> InputError:
    return InputError(f"The question {question[:60]!r}… is longer than the limit of {limit} tokens.")


def distinct(items: Sequence[Item], key: Callable[[Item], object]) -> tuple[list[Item], list[int]]:
    """One item for each key, and the place of each item among those."""
    keys = [key(item) for item in items]
    by_key = dict(zip(keys, items, strict=True))
    places = {key: place for place, key in enumerate(by_key)}
    return list(by_key.values()), [places[key] for key in keys]


def distinct_images(sources: Sequence[ImageSource]) -> tuple[list[ImageSource], list[int]]:
    """Repeats are equal paths, or the very same object."""
    return distinct(sources, lambda source: source if isinstance(source, str | bytes | PathLike) else id(source))


def image_processor_for(backbone: str, size: int, **hub_options: Any) -> ViTImageProcessor:
    """Normalises as the backbone's pretraining did, or as for ImageNet where its checkpoint does not say."""
    options = download_options(backbone, **hub_options)
    if timm := PreTrainedConfig.get_config_dict(backbone, **options)[0].get("pretrained_cfg"):
        stated = {"image_mean": timm["mean"], "image_std": timm["std"]}
    elif file := cached_file(backbone, IMAGE_PROCESSOR_NAME, _raise_exceptions_for_missing_entries=False, **options):
        stated = json.loads(Path(file).read_bytes())
    else:
        stated = {}
        if options.get("local_files_only"):
            logger.warning("The cache has no %s for %s, so ImageNet's is assumed.", IMAGE_PROCESSOR_NAME, backbone)
    return ViTImageProcessor(
        size={"height": size, "width": size},
        resample=Image.Resampling.BICUBIC,  # what `VQAProcessor.scale` does
        image_mean=stated.get("image_mean", IMAGENET_DEFAULT_MEAN),
        image_std=stated.get("image_std", IMAGENET_DEFAULT_STD),
    )
