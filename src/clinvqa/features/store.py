"""Tensors on disk by key, in a folder that is named after everything they depend on."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from clinvqa.configuration.errors import InputError
from clinvqa.disk import writing_to
from clinvqa.progress import progress_bar

logger = logging.getLogger(__name__)
SHARD_BYTES = 128 * 2**20  # what is held in memory, and what an interruption loses


class NoRoomError(InputError):
    """The disk cannot hold the features."""


def fingerprint(*parts: nn.Module | str) -> str:
    """A hash of texts and of modules' weights."""
    digest = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode() + b"\0")
        else:
            for tensor in part.state_dict().values():
                digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.shard_of: dict[str, Any] = {}
        self.unchecked: dict[Any, Path] = {}  # a shard is read in full only once a run needs something from it
        for path in sorted(folder.glob("*.safetensors")):
            try:
                self.unchecked[self.open(path)] = path
            except (
                SafetensorError,
                FileNotFoundError,
            ):  # cut short, or gone: its features are computed anew
                path.unlink(missing_ok=True)

    def __getitem__(self, key: str) -> Tensor:
        return self.shard_of[key].get_tensor(key)

    def __reduce__(self) -> tuple:
        return FeatureStore, (self.folder,)  # a data loader's worker maps the files anew

    def open(self, path: Path) -> Any:
        shard = safe_open(path, "pt")
        self.shard_of.update(dict.fromkeys(shard.keys(), shard))
        return shard

    def drop_damaged(self, keys: Iterable[str]) -> None:
        """Forgets each shard with one of these keys whose content is not what its name says."""
        for shard in {self.shard_of.get(key) for key in keys} & self.unchecked.keys():
            path = self.unchecked.pop(shard)
            with suppress(FileNotFoundError):  # another run has found it damaged
                if shard_name(path) == path.name:
                    continue
                path.unlink()
            logger.info("A file of the feature cache is damaged or out of date, so its features are computed anew")
            self.shard_of = {key: held_in for key, held_in in self.shard_of.items() if held_in is not shard}

    def fill(
        self, items: dict[str, Any], encode: Callable[[list], Sequence[Tensor]], batch_size: int, title: str
    ) -> None:
        """Encodes and stores those of the items, by key, that are not there yet."""
        self.drop_damaged(items)
        missing = [key for key in items if key not in self.shard_of]
        pending: dict[str, Tensor] = {}
        size = 0
        for done, (key, tensor) in enumerate(encoded(missing, items, encode, batch_size, title), 1):
            pending[key] = tensor.cpu().clone(memory_format=torch.contiguous_format)
            size += tensor.nbytes
            if done == 1:
                self.require_space(tensor.nbytes * len(missing))
            if size >= SHARD_BYTES or done == len(missing):
                self.write(pending)
                pending, size = {}, 0

    def require_space(self, size: int) -> None:
        if size > (free := shutil.disk_usage(self.folder).free):
            raise NoRoomError(
                f"The feature cache needs {size / 1e9:.1f} GB, but {self.folder.parent} has {free / 1e9:.1f} GB free. "
                "Move it with --cache_dir, or train without it: --feature_cache false."
            )

    def write(self, tensors: dict[str, Tensor]) -> None:
        partial = self.folder / f"{uuid4().hex}.partial"
        try:
            with writing_to(self.folder):
                save_file(tensors, partial)
                self.open(partial.replace(self.folder / shard_name(partial)))
        finally:
            partial.unlink(missing_ok=True)


def shard_name(path: Path) -> str:
    with path.open("rb") as file:
        return f"{file_digest(file, xxhash.xxh3_128).hexdigest()}.safetensors"


def encoded(
    keys: list[str], items: dict[str, Any], encode: Callable[[list], Sequence[Tensor]], batch_size: int, title: str
) -> Iterator[tuple[str, Tensor]]:
    with progress_bar(title, total=len(keys), wanted=bool(keys)) as progress:
        for start in range(0, len(keys), batch_size):
            batch = keys[start : start + batch_size]
            yield from zip(batch, encode([items[key] for key in batch]), strict=True)
            progress.update(len(batch))
