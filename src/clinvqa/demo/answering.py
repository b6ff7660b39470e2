"""From what a visitor has chosen to what the page shows."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.explanation import METHODS, Explainer, Explanation
from clinvqa.explanation.drawing import fit
from clinvqa.processing.images import count_frames, read_image
from clinvqa.processing.pipeline import VQAPipeline

logger = logging.getLogger(__name__)
SIDE = 1024  # pixels
IMAGES_KEPT = 4
FAILED = "The model failed on this image and question. The terminal in which the demo runs shows why."


@dataclass(frozen=True)
class Request:
    file: Path | None = None
    frame: int = 0
    question: str = ""
    answer: str | None = None  # the one to explain, by default the best
    method: str = "grad-cam"


@dataclass(frozen=True)
class View:
    frames: int = 0
    image: Image.Image | None = None
    explanation: Explanation | None = None
    mistake: str = ""


class Answerer:
    def __init__(self, vqa: VQAPipeline) -> None:
        self.vqa = vqa
        # An upload's path holds a hash of its content, so two files of one name are never confused.
        self.explainer_of = lru_cache(IMAGES_KEPT)(lambda file, frame: Explainer(vqa, read_image(file, frame)))
        self.frames_of = lru_cache(IMAGES_KEPT)(count_frames)

    def methods(self) -> list[str]:
        """The kinds of heat map that this model has."""
        explainer = Explainer(self.vqa, Image.new("L", (32, 32)))
        try:
            explainer.explain("?", method="attention", words=False, decline=False)
        except InputError:
            return [method for method in METHODS if method != "attention"]
        return list(METHODS)

    def view(self, request: Request) -> View:
        """Never raises, since the page would then keep the answers about the image before."""
        if request.file is None:
            return View()
        frames, image = 0, None
        try:
            frames = self.frames_of(request.file)
            explainer = self.explainer_of(request.file, request.frame if frames > 1 else None)
            image = fit(explainer.image, SIDE)
            if not request.question.strip():
                return View(frames, image)
            return View(frames, image, explainer.explain(request.question, request.answer, request.method))
        except InputError as error:  # the visitor knows the file by its name, and not the folder of uploads
            return View(frames, image, mistake=str(error).replace(str(request.file), request.file.name))
        except Exception:
            logger.exception("The demo could not answer.")
            return View(frames, image, mistake=FAILED)
