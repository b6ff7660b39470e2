"""The radiology model in the package: its trained layers only, which first use joins with their public backbones."""

import json
import logging
import shutil
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors.torch import load_file

from clinvqa.auto import ARCHITECTURES, VQAPipeline, VQAProcessor
from clinvqa.data.cache import cache_folder
from clinvqa.modeling.base import VQAModel

logger = logging.getLogger(__name__)
PACKAGED = Path(__file__).parent / "radiology"


def ready_checkpoint(hub_options: dict[str, Any] | None = None) -> Path:
    """The folder of an ordinary checkpoint, in the cache. `hub_options` apply to the download of its backbones."""
    version = sha256((PACKAGED / "model.json").read_bytes()).hexdigest()[:12]
    folder = cache_folder("models") / f"radiology-{version}"
    if not folder.is_dir():
        logger.info("Putting the radiology model together, once, in %s", folder)
        with TemporaryDirectory(dir=folder.parent) as workplace:
            assemble(hub_options).save_pretrained(whole := Path(workplace, "model"))
            shutil.copyfile(PACKAGED / "README.md", whole / "README.md")
            if not folder.is_dir():  # another process may have been faster
                whole.rename(folder)
    return folder


def assemble(hub_options: dict[str, Any] | None = None) -> VQAPipeline:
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
    layers = load_file(PACKAGED / "layers.safetensors")
    model.load_state_dict(backbone_weights(model) | layers)
    return VQAPipeline(
        model,
        processor=VQAProcessor.from_backbones(
            image_backbone, text_backbone, plan["image_size"], revisions, hub_options
        ),
        device="cpu",
    )


def backbone_weights(model: VQAModel) -> dict[str, Any]:
    return {name: weight for name, weight in model.state_dict().items() if ".backbone." in name}
