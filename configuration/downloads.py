"""Takes a model from the cache at once when the Hub is down."""

from pathlib import Path
from time import monotonic
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from transformers.utils import CONFIG_NAME, logging

from .errors import InputError

logger = logging.get_logger(__name__)
HUB_OPTIONS = ("revision", "subfolder", "token", "cache_dir", "local_files_only", "force_download", "proxies")
PATIENCE = 3  # seconds for the Hub to answer
OUTAGE = 60  # seconds until a Hub that did not is asked again
down_until: dict[str, float] = {}  # by endpoint


def download_options(name: str, **options: Any) -> dict[str, Any]:
    """The Hub's `options` for `from_pretrained`, with `local_files_only` if the model is cached and the Hub is down.

    Left alone, transformers asks for each optional file that the cache lacks, and retries each for 20 seconds.
    """
    options = {key: value for key, value in options.items() if value is not None}
    decided = options.get("local_files_only") or options.get("force_download") or is_offline_mode()
    if decided or Path(name).is_dir() or not is_cached(name, options) or hub_answers(name, options):
        return options
    return options | {"local_files_only": True}


def is_cached(name: str, options: dict[str, Any]) -> bool:
    path = Path(options.get("subfolder", ""), CONFIG_NAME).as_posix()
    try:
        config = try_to_load_from_cache(name, path, options.get("cache_dir"), options.get("revision"))
    except HFValidationError:  # no repository can have this name either
        raise InputError(f"{name}: no such folder") from None
    if not isinstance(config, str):
        return False
    return any(file.suffix in (".safetensors", ".bin") for file in Path(config).parent.iterdir())


def hub_answers(name: str, options: dict[str, Any]) -> bool:
    if monotonic() < down_until.get(constants.ENDPOINT, 0):
        return False
    url = hf_hub_url(name, CONFIG_NAME, subfolder=options.get("subfolder"), revision=options.get("revision"))
    try:
        get_hf_file_metadata(url, token=options.get("token"), timeout=PATIENCE)
    except Exception as error:  # the HTTP library, and so its errors, differ between versions of the client
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            return True  # a refusal, which transformers explains
        down_until[constants.ENDPOINT] = monotonic() + OUTAGE
        logger.warning("The Hub does not answer, so models that are in the cache are taken from there.")
        return False
    return True
