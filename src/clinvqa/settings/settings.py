"""From flags and their recipe to the settings of a run."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os.path import exists, isabs, isfile
from typing import Any, get_args

import pandas as pd

from clinvqa.auto import ARCHITECTURES
from clinvqa.checkpoints import read_config
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.table import InMemory
from clinvqa.settings.arguments import ModelArguments, RunArguments, at_revision
from clinvqa.settings.effects import idle_flags
from clinvqa.settings.parsing import Flags, Parser, as_argv, config_fields, fill, is_plain
from clinvqa.settings.recipe import DEFAULT_RECIPES, RECIPES, read_recipe, shipped_names

# What a checkpoint has settled, and the config fields that it has not.
SHAPE_FLAGS = {"architecture", "image_backbone", "text_backbone", "language_backbone", "pretrained", "word_vectors"}
SHAPE_FLAGS |= {"image_size", "answer_text"}
TRAINING_FIELDS = {"dropout", "product_dropout", "loss", "gamma_positive", "gamma_negative"}
# A recipe's flags that another lifts: a budget would cut the epochs, and a size suits one backbone's patches.
LIFTED_BY = {"question_budget": "num_train_epochs", "image_size": "image_backbone"}
# Flags that say nothing about the model, and may name a place or a secret. The model card leaves them out.
LOCAL_FLAGS = ("_dir", "hub", "resume", "run_name", "report_to", "project", "trackio", "recipe", "tqdm", "subgroups")

PARSER = Parser(
    (ModelArguments, DataArguments, RunArguments),
    "clinvqa train",
    "[--recipe RECIPE] [--dataset DATASET] [--output_dir FOLDER] [any flag below]",
)
PARSER.add_argument("--recipe", help=f"A YAML file of flags, or one of {', '.join(shipped_names(RECIPES))}.")
PARSER.add_config_flags()
PARSER.types["dataset"] += get_args(InMemory)
CONFIG_FLAGS = config_fields(*ARCHITECTURES).keys()
PARSER.types["facts"] += [dict]
PARSER.types["reviews"] += [pd.DataFrame]


@dataclass(frozen=True)
class Settings:
    model: ModelArguments
    config: dict[str, Any]  # the config fields that were given
    data: DataArguments = field(repr=False)  # it may hold a table of patients
    run: RunArguments
    recipe: str
    flags: Flags = field(repr=False)  # what, on top of the shipped recipe `recipe`, makes these settings
    values: Flags = field(repr=False)  # those, with the recipe's

    def command(self, dataset_id: str | None) -> str:
        """The command that repeats the run, with a placeholder for each local path."""
        flags = {
            name: public_value(name, value)
            for name, value in self.flags.items()
            if not any(part in name for part in LOCAL_FLAGS)
        }
        is_phantom = self.data.dataset_name == "phantom" and not exists("phantom")  # noqa: PTH110
        dataset = dataset_id or ("phantom" if is_phantom else "DATASET")
        flags = {"recipe": self.recipe, **flags, "dataset": dataset, "output_dir": "OUTPUT_DIR"}
        return shlex.join(["clinvqa", "train", *as_argv(flags)])


def make_settings(**keywords: Any) -> Settings:
    """Each keyword is a flag of `clinvqa train`."""
    typed = PARSER.checked(keywords)
    recipe, values, built = resolve(typed)
    if idle := idle_flags(typed, built | values | stages(values)):
        raise InputError(idle[min(idle)])
    model, data = fill(ModelArguments, values), fill(DataArguments, values)
    config = {name: value for name, value in values.items() if name in CONFIG_FLAGS}
    if not built and (foreign := config.keys() - config_fields(model.architecture)):
        raise InputError(f"--{min(foreign)} of {recipe} does not apply to the {model.architecture} architecture.")
    if "label_smoothing_factor" in values:  # Trainer's own smoothing would take the place of the model's loss
        config["label_smoothing"] = values["label_smoothing_factor"]
    run = fill(RunArguments, values | stages(values) | {"label_smoothing_factor": 0.0})
    if recipe not in shipped_names(RECIPES):  # nobody else has that file, so the card spells it out
        recipe, typed = "blank", values
    return Settings(model, config, data, run, recipe, typed, values)


def flags_without_effect(typed: Flags) -> set[str]:
    _, values, built = resolve(typed)
    return set(idle_flags(typed, built | values | stages(values)))


def resolve(typed: Flags) -> tuple[str, Flags, Flags]:
    """The recipe's name, its flags with the typed ones on top, and what a checkpoint has settled, if there is one."""
    built = built_with(typed)
    architecture = (typed | built).get("architecture", ModelArguments.architecture)
    recipe = typed.get("recipe", DEFAULT_RECIPES.get(architecture, "blank"))
    values: Flags = {}
    for flags in (*recipe_flags(recipe), typed):
        values = override(values, flags)
    values.pop("recipe", None)
    if built := built or built_with(values):
        built_in = SHAPE_FLAGS | (CONFIG_FLAGS - TRAINING_FIELDS)
        if refused := typed.keys() & built_in:
            raise InputError(f"--{min(refused)} cannot change a model that is built already.")
        values = {name: value for name, value in values.items() if name not in built_in | (CONFIG_FLAGS - typed.keys())}
    return recipe, values, built


def built_with(flags: Flags) -> Flags:
    if not (checkpoint := flags.get("model_name_or_path")):
        return {}
    if isfile(checkpoint):  # noqa: PTH113  (or the Hub would be asked for a file's name)
        raise InputError(f"{checkpoint} is a file, but a model is a folder or a Hub id.")
    config = read_config(str(at_revision(checkpoint, flags.get("model_revision"))))
    return {name: config[name] for name in CONFIG_FLAGS & config.keys()} | {"architecture": config["model_type"]}


def recipe_flags(recipe: str) -> list[Flags]:
    try:
        return [PARSER.checked(flags) for flags in read_recipe(recipe)]
    except InputError as error:
        raise InputError(f"--recipe {recipe}: {error}") from error


def override(values: Flags, flags: Flags) -> Flags:
    """`flags` on top of `values`, and in place of whatever there would undo them."""
    values = {name: value for name, value in values.items() if LIFTED_BY.get(name) not in flags}
    if "logging_steps" in flags:
        values = values | {"logging_strategy": "steps"}
    if steps := flags.get("eval_steps", flags.get("save_steps")):  # keeping the best needs the two in step
        values = values | {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": steps, "save_steps": steps}
    return values | flags


def stages(values: Mapping[str, Any]) -> dict[str, bool]:
    """Without a --do_ flag, a run does all three. One that does not train scores every held-out split."""
    chosen = any(values.get(name) for name in ("do_train", "do_eval", "do_predict", "predictions_file"))
    train = values.get("do_train", not chosen)
    if values.get("do_eval") is False:
        raise InputError("--do_eval false would have no effect: every run scores its validation split.")
    return {"do_train": train, "do_eval": True, "do_predict": values.get("do_predict", not (chosen and train))}


def public_value(name: str, value: Any) -> Any:
    """A flag's value as it may leave the machine: a path, or data that was given in memory, is a placeholder."""
    if isinstance(value, dict) and name in {field.name for field in fields(RunArguments)}:
        return json.dumps(value)
    if isinstance(value, list) and name == "reviews":
        return [name.upper()] * len(value)
    if value is None or isinstance(value, list) or (is_plain(value) and not is_local(value)):
        return value
    return name.upper()


def is_local(value: Any) -> bool:
    return isinstance(value, str) and (value.startswith("~") or isabs(value) or exists(value))  # noqa: PTH110, PTH117
