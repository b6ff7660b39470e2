import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from os.path import isfile
from threading import Lock
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from .images import ImageSource, read_image
from .pixels import digest_pixels
from .processor import VQAProcessor, in_threads

CAPACITY = 32  # images: 20 MB for a ViT-B's full map


class RecentImages:
    """The features of the last few images, by content, so that a further question skips the image encoder."""

    def __init__(self) -> None:
        self.features: OrderedDict[str, Tensor] = OrderedDict()
        self.made_by: tuple = ()
        self.lock = Lock()

    def __reduce__(self) -> tuple:
        """A copy or pickle starts empty: a lock cannot travel, and the features of a patient's image should not."""
        return type(self), ()

    def encode(self, sources: Sequence[ImageSource], model: Any, processor: VQAProcessor) -> Tensor:
        # Threads take turns: one encoder keeps every core busy, and they may share an open file or a lazy PIL image.
        with self.lock:
            return self.look_up_or_encode(sources, model, processor)

    def look_up_or_encode(self, sources: Sequence[ImageSource], model: Any, processor: VQAProcessor) -> Tensor:
        made_by = (weights_state(model.image_encoder), processor.image_processor.to_json_string())
        if made_by != self.made_by:
            self.features.clear()
            self.made_by = made_by

        contents = in_threads(partial(content_of, processor), sources)
        new = {key: scaled for key, scaled in contents if key not in self.features}
        if new:
            pixel_values = processor.normalize(in_threads(lambda scale: scale(), list(new.values()))).to(model.device)
            self.features.update(zip(new, model.encode_images(pixel_values), strict=True))
        features = torch.stack([self.features[key] for key, _ in contents])
        for key, _ in contents:
            self.features.move_to_end(key)
        while len(self.features) > CAPACITY:
            self.features.popitem(last=False)
        return features


def content_of(processor: VQAProcessor, source: ImageSource) -> tuple[str, Callable[[], Image.Image]]:
    """A hash of the image, and how to get it at the model's size. A file is recognised without being decoded."""
    if isinstance(source, str | PathLike) and isfile(source):  # noqa: PTH113  (Path raises on base64 text)
        return digest_file(source), partial(processor.resize, source)
    image = read_image(source)
    return digest_pixels(image), partial(processor.scale, image)


def digest_file(path: str | PathLike) -> str:
    digest = hashlib.sha256()  # `hashlib.file_digest` needs Python 3.11
    with open(path, "rb") as file:  # noqa: PTH123
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def weights_state(module: torch.nn.Module) -> tuple:
    """Changes when a weight is replaced, moved or written to. Writes through `.data` show only in the samples."""
    tensors = [*module.parameters(), *module.buffers()]
    versions = [(tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version) for tensor in tensors]
    samples = torch.cat([tensor.as_strided((1,), (1,)) for tensor in tensors]).tolist()
    return versions, samples, torch.is_autocast_enabled(tensors[0].device.type)
