"""The radiology model in the package: its trained layers only, which first use joins with their public backbones."""

import json
import logging
import shutil
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors.torch import load, load_file, save_file

from clinvqa.auto import ARCHITECTURES, VQAPipeline, VQAProcessor
from clinvqa.data.cache import cache_folder
from clinvqa.modeling.backbones import train_top_layers
from clinvqa.modeling.reference import untuned_copy

logger = logging.getLogger(__name__)
PACKAGED = Path(__file__).parent / "radiology"
WEIGHTS = "model.safetensors"


def ready_checkpoint(hub_options: dict[str, Any] | None = None) -> Path:
    """The folder of an ordinary checkpoint, in the cache. `hub_options` apply to the download of its backbones."""
    version = sha256((PACKAGED / "model.json").read_bytes()).hexdigest()[:12]
    folder = cache_folder("models") / f"radiology-{version}"
    if not folder.is_dir():
        logger.info("Putting the radiology model together, once, in %s", folder)
        with TemporaryDirectory(dir=folder.parent) as workplace:
            whole = Path(workplace, "model")
            untrained(hub_options).save_pretrained(whole)
            # Joined in the file, where the backbones' weights have the same names under every version of transformers.
            trained = {name: weight.float() for name, weight in load_file(PACKAGED / "layers.safetensors").items()}
            weights = load((whole / WEIGHTS).read_bytes()) | trained
            save_file(weights, whole / WEIGHTS, metadata={"format": "pt"})
            shutil.copyfile(PACKAGED / "README.md", whole / "README.md")
            if not folder.is_dir():  # another process may have been faster
                whole.rename(folder)
    return folder


def untrained(hub_options: dict[str, Any] | None = None) -> VQAPipeline:
    """The model with its public backbones, and without its trained layers."""
    plan = json.loads((PACKAGED / "model.json").read_bytes())
    image_backbone, text_backbone = revisions = plan["backbones"]
    model_class = ARCHITECTURES[plan["architecture"]]
    model = model_class.from_backbones(
        image_backbone,
        text_backbone,
        answers=plan["answers"],
        revisions=revisions,
        hub_options=hub_options,
        **plan["config"],
    )
    if depth := model.config.reference_depth:  # the tuned layers as they are published
        model.set_reference(None)
        train_top_layers(model.image_encoder.backbone, depth)
        model.set_reference(untuned_copy(model.image_encoder))
    return VQAPipeline(
        model,
        processor=VQAProcessor.from_backbones(
            image_backbone, text_backbone, plan["image_size"], revisions, hub_options
        ),
        device="cpu",
    )
