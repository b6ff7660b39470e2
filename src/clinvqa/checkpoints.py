"""Opens checkpoints with the installed classes, so that none of the code inside them runs."""

from pathlib import Path
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from transformers import PreTrainedConfig

from clinvqa.auto import ARCHITECTURES, InputError, VQAPipeline, VQAProcessor
from clinvqa.modeling.base import VQAModel
from clinvqa.ready import ready_checkpoint


def read_config(name: str) -> dict[str, Any]:
    config = PreTrainedConfig.get_config_dict(name)[0] if Path(name).is_dir() else config_on_hub(name)
    if config.get("model_type") not in ARCHITECTURES:
        raise InputError(f"{name} holds no clinvqa model.")
    return config


def config_on_hub(name: str) -> dict[str, Any]:
    try:
        validate_repo_id(name)
        config = PreTrainedConfig.get_config_dict(name)[0]
    except HFValidationError:
        raise InputError(f"{name}: no such folder") from None
    except OSError as error:
        raise InputError(f"{name}: no such folder, and it cannot be loaded from the Hub ({error})") from error
    if not config:
        raise InputError(f"{name}: no such folder, and no such model was found on the Hub")
    return config


def load_checkpoint(name: str, **options: Any) -> tuple[VQAModel, VQAProcessor]:
    model_class = ARCHITECTURES[read_config(name)["model_type"]]
    return model_class.from_pretrained(name, **options), VQAProcessor.from_pretrained(name)


def load_pipeline(name: str | None = None, **options: Any) -> VQAPipeline:
    """The pipeline of a folder or Hub id. Without a name, that of the radiology model in the package."""
    model, processor = load_checkpoint(name or str(ready_checkpoint()), **options)
    return VQAPipeline(model, processor=processor)
