import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def draw():
    """Write an image of noise that differs for each seed."""

    def draw(path, seed):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(path)
        return path

    return draw


@pytest.fixture
def folder(tmp_path, draw):
    """A folder with the images 0.png to 11.png."""
    for index in range(12):
        draw(tmp_path / f"{index}.png", index)
    return tmp_path
