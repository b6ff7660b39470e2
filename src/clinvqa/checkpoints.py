"""Opens checkpoints with the installed classes, so that none of the code inside them runs."""

from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from transformers import PreTrainedConfig
from transformers.utils import CONFIG_NAME, cached_file, extract_commit_hash

from clinvqa.auto import ARCHITECTURES, InputError, VQAPipeline, VQAProcessor
from clinvqa.configuration.downloads import HUB_OPTIONS, download_options
from clinvqa.modeling.base import VQAModel
from clinvqa.ready import ready_checkpoint


def locate(name: str | PathLike, **hub_options: Any) -> tuple[str, dict[str, Any]]:
    """A folder or Hub id, which may end in `@revision`, as the name and options for each part's `from_pretrained`."""
    name = str(name)
    if Path(name).is_dir():
        if hub_options.get("revision") not in (None, "main"):
            raise InputError(f"{name} is a folder, which has no revision {hub_options['revision']}.")
        return name, hub_options
    repo_id, _, revision = name.partition("@")
    if revision and hub_options.get("revision") not in (None, revision):
        raise InputError(f"{name} names a revision already, and it is not {hub_options['revision']}.")
    try:
        validate_repo_id(repo_id)
        options = download_options(repo_id, **hub_options | {"revision": revision or hub_options.get("revision")})
        config = cached_file(repo_id, CONFIG_NAME, **options)
    except HFValidationError:
        raise InputError(f"{name}: no such folder") from None
    except OSError as error:
        raise InputError(f"{name}: no such folder, and it cannot be loaded from the Hub ({error})") from error
    if not config:
        raise InputError(f"{name}: no such folder, and no such model was found on the Hub")
    # A branch may move between the downloads of the weights and of the processor.
    return repo_id, options | {"revision": extract_commit_hash(config, None)}


def read_config(name: str | PathLike, **hub_options: Any) -> dict[str, Any]:
    place, options = locate(name, **hub_options)
    config = PreTrainedConfig.get_config_dict(place, **options)[0]
    if config.get("model_type") not in ARCHITECTURES:
        raise InputError(f"{name} holds no clinvqa model.")
    return config


def load_checkpoint(name: str | PathLike, **options: Any) -> tuple[VQAModel, VQAProcessor]:
    """The Hub's options apply to the model and the processor, and the others, such as `dtype`, to the model."""
    hub_options, model_options = split_options(options)
    place, hub_options = locate(name, **hub_options)
    model_class = ARCHITECTURES[read_config(place, **hub_options)["model_type"]]
    model = model_class.from_pretrained(place, **hub_options, **model_options)
    return model, VQAProcessor.from_pretrained(place, **hub_options)


def load_pipeline(name: str | PathLike | None = None, *, device: Any = None, **options: Any) -> VQAPipeline:
    """The pipeline of a folder or Hub id. Without a name, that of the radiology model in the package."""
    if not name:
        hub_options, options = split_options(options)
        if hub_options.pop("revision", None) or hub_options.pop("subfolder", None):
            raise InputError("The packaged model has no revisions or subfolders. Name a model on the Hub.")
        name = ready_checkpoint(hub_options)
    model, processor = load_checkpoint(name, **options)
    return VQAPipeline(model, processor=processor, device=device)


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The Hub's options, and the others."""
    of_hub = {key: value for key, value in options.items() if key in HUB_OPTIONS and value is not None}
    return of_hub, {key: value for key, value in options.items() if key not in HUB_OPTIONS}
