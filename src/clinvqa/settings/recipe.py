"""A recipe is a YAML file of flags. They go before the command line's, so that any flag overrides them."""

from pathlib import Path
from typing import Any

import yaml

from clinvqa.configuration.errors import InputError

RECIPES = Path(__file__).parent / "recipes"
SWEEPS = Path(__file__).parent / "sweeps"
DEFAULT_RECIPES = {"q2atransformer": "q2a-compact", "pitvqa-net": "pitvqa-compact", "joint-embedding": "joint-compact"}


def shipped_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def read_yaml(name: str, folder: Path) -> dict[str, Any]:
    """A file that ships in `folder`, by its name, or any other by its path."""
    path = folder / f"{name}.yaml" if name in shipped_names(folder) else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor one of {', '.join(shipped_names(folder))}.")
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be read.") from None
    if not isinstance(content, dict):
        raise InputError(f"{name} must hold lines of the form `name: value`.")
    return content


def read_recipe(name: str) -> list[dict[str, Any]]:
    """The flags of the recipes that this one builds on through `recipe`, and last its own."""
    chain: dict[Path, dict[str, Any]] = {}
    flags: dict[str, Any] = {"recipe": name}
    while (base := flags.pop("recipe", None)) is not None:
        if (path := Path(str(base)).resolve()) in chain:
            raise InputError(f"The recipe {base} builds on itself.")
        flags = chain[path] = beside(str(base), read_yaml(str(base), RECIPES))
    return [*reversed(chain.values())]


def beside(file: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags of a YAML file. A recipe that they name is looked for beside it first, then in the working folder."""
    recipe = str(flags.get("recipe", ""))
    sibling = Path(file).expanduser().parent / recipe
    return flags | {"recipe": str(sibling)} if recipe not in shipped_names(RECIPES) and sibling.is_file() else flags
