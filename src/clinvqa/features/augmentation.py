"""Random views of an image. None of them flips it, which would turn "left" into "right"."""

from collections.abc import Callable
from hashlib import sha256

import torch
from PIL import Image
from torchvision.transforms import v2

BILINEAR = v2.InterpolationMode.BILINEAR

# The joint-embedding paper's. It leaves the strength of the blur and the noise open.
VQA_AUGMENTATION = v2.Compose(
    [
        v2.ToImage(),
        v2.RandomApply([v2.ColorJitter(brightness=0.05, contrast=0.05)], p=0.4),
        v2.RandomApply([v2.RandomAffine(degrees=5, translate=(5 / 224, 5 / 224), interpolation=BILINEAR)], p=0.5),
        v2.RandomApply([v2.GaussianBlur(5, sigma=(0.1, 1.0))], p=0.5),
        v2.RandomApply([v2.GaussianNoise(sigma=0.02)], p=0.4),
        v2.ToPILImage(),
    ]
)


def contrastive_augmentation(size: int) -> Callable[[Image.Image], Image.Image]:
    """SimCLR's, made milder for scans, whose diagnosis a small crop can lose."""
    return v2.Compose(
        [
            v2.RandomResizedCrop(size, scale=(0.3, 1.0)),
            v2.RandomApply([v2.ColorJitter(brightness=0.4, contrast=0.4, saturation=0.4)], p=0.8),
            v2.RandomApply([v2.RandomRotation(10, interpolation=BILINEAR)], p=0.5),
            v2.RandomApply([v2.GaussianBlur(5, sigma=(0.1, 1.0))], p=0.3),
        ]
    )


def seeded(augmentation: Callable[[Image.Image], Image.Image], image: Image.Image, key: str) -> Image.Image:
    """The same key gives the same view, so that views can be cached and a resumed run sees what it would have seen."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int.from_bytes(sha256(key.encode()).digest()[:4]))
        return augmentation(image)
