"""From a command line and its recipe to the settings of a run."""

import shlex
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from transformers import HfArgumentParser, PreTrainedConfig
from transformers.hf_argparser import string_to_bool

from clinvqa.auto import ARCHITECTURES
from clinvqa.checkpoints import read_config
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.training.arguments import ModelArguments, RunArguments
from clinvqa.training.recipe import DEFAULT_RECIPES, RECIPES, as_argv, read_recipe, shipped_names

# Config fields that training sets itself.
DERIVED_FIELDS = {"class_weights", "temperature", "score_ceiling", "format_version", "vocab_size", "trained_on"}
# What a checkpoint has settled, and the config fields that it has not.
SHAPE_FLAGS = {"architecture", "image_backbone", "text_backbone", "language_backbone", "pretrained", "word_vectors"}
SHAPE_FLAGS |= {"image_size", "answer_text"}
TRAINING_FIELDS = {"dropout", "product_dropout", "loss", "gamma_positive", "gamma_negative"}
# A recipe's flags that another lifts: a budget would cut the epochs, and a size suits one backbone's patches.
LIFTED_BY = {"question_budget": "num_train_epochs", "image_size": "image_backbone"}
# Flags that say nothing about the model, and may name a place or a secret. The model card leaves them out.
LOCAL_FLAGS = ("_dir", "hub", "resume", "run_name", "report_to", "project", "trackio", "recipe", "tqdm")


@dataclass
class Settings:
    model: ModelArguments
    config: dict[str, Any]  # the config fields that were given
    data: DataArguments
    run: RunArguments
    recipe: str
    flags: dict[str, Any]  # what, on top of the shipped recipe `recipe`, makes these settings
    values: dict[str, Any]  # those, with the recipe's

    def command(self, dataset_id: str | None) -> str:
        """The command that repeats the run, with a placeholder for each local path."""
        flags = {name: value for name, value in self.flags.items() if not any(part in name for part in LOCAL_FLAGS)}
        flags = {name: name.upper() if is_local(value) else value for name, value in flags.items()}
        dataset = dataset_id or ("phantom" if self.data.dataset_name == "phantom" else "DATASET")
        flags = {"recipe": self.recipe, **flags, "dataset": dataset, "output_dir": "OUTPUT_DIR"}
        return shlex.join(["clinvqa", "train", *as_argv(flags)])


class Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)  # without the usage, which fills several screens

    def given(self, argv: Sequence[str]) -> dict[str, Any]:
        """The flags in `argv`, without the defaults of all others."""
        unset = Namespace(**{action.dest: ... for action in self._actions})
        return {name: value for name, value in vars(self.parse_args(argv, unset)).items() if value is not ...}


def parse_settings(argv: Sequence[str]) -> Settings:
    parser = Parser((ModelArguments, DataArguments, RunArguments), prog="clinvqa train", allow_abbrev=False)
    parser.usage = "clinvqa train [--recipe RECIPE] [--dataset DATASET] [--output_dir FOLDER] [any flag below]"
    parser.add_argument("--recipe", help=f"A YAML file of flags, or one of {', '.join(shipped_names(RECIPES))}.")
    config_flags = add_config_flags(parser)

    typed = parser.given(argv)
    checkpoint = typed.get("model_name_or_path")
    architecture = read_config(checkpoint)["model_type"] if checkpoint else typed.get("architecture")
    recipe = typed.pop("recipe", DEFAULT_RECIPES[architecture or ModelArguments.architecture])
    values: dict[str, Any] = {}
    for flags in (*recipe_flags(parser, recipe), typed):
        values = override(values, flags)

    if checkpoint := values.get("model_name_or_path"):
        built_in = SHAPE_FLAGS | (config_flags - TRAINING_FIELDS)
        if refused := typed.keys() & built_in:
            raise InputError(f"--{min(refused)} cannot change a model that is built already.")
        values = {name: value for name, value in values.items() if name not in built_in | (config_flags - typed.keys())}
    model, data = fill(ModelArguments, values), fill(DataArguments, values)
    config = {name: value for name, value in values.items() if name in config_flags}
    if foreign := config.keys() - config_fields(model.architecture):
        raise InputError(f"--{min(foreign)} does not apply to the {model.architecture} architecture.")
    if recipe not in shipped_names(RECIPES):  # nobody else has that file, so the card spells it out
        recipe, typed = "blank", values
    return Settings(model, config, data, fill(RunArguments, values | stages(values)), recipe, typed, values)


def recipe_flags(parser: Parser, recipe: str) -> list[dict[str, Any]]:
    try:
        return [parser.given(as_argv(flags)) for flags in read_recipe(recipe)]
    except InputError as error:
        raise InputError(f"--recipe {recipe}: {error}") from error


def override(values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """`flags` on top of `values`, and in place of whatever there would undo them."""
    values = {name: value for name, value in values.items() if LIFTED_BY.get(name) not in flags}
    if "logging_steps" in flags:
        values = values | {"logging_strategy": "steps"}
    if steps := flags.get("eval_steps", flags.get("save_steps")):  # keeping the best needs the two in step
        values = values | {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": steps, "save_steps": steps}
    return values | flags


def stages(values: dict[str, Any]) -> dict[str, bool]:
    """Without a --do_ flag, a run does all three. One that does not train scores every held-out split."""
    chosen = any(values.get(name) for name in ("do_train", "do_eval", "do_predict", "predictions_file"))
    train = values.get("do_train", not chosen)
    return {"do_train": train, "do_eval": True, "do_predict": values.get("do_predict", not (chosen and train))}


def fill(arguments: type, values: dict[str, Any]) -> Any:
    names = {field.name for field in fields(arguments)}
    try:
        return arguments(**{name: values[name] for name in names & values.keys()})
    except ValueError as error:  # transformers' checks of the flags
        raise InputError(str(error)) from error


def config_fields(architecture: str) -> dict[str, Field]:
    config = ARCHITECTURES[architecture].config_class
    taken = DERIVED_FIELDS | {field.name for field in fields(PreTrainedConfig)} | set(config.sub_configs)
    return {field.name: field for field in fields(config) if field.name not in taken}


def add_config_flags(parser: ArgumentParser) -> set[str]:
    group = parser.add_argument_group("config fields", "Each is described in its config class; `none` unsets one.")
    known = {name: field for architecture in ARCHITECTURES for name, field in config_fields(architecture).items()}
    for name, field in known.items():
        kind = str if get_origin(field.type) is Literal else field.type
        convert = string_to_bool if kind is bool else int_or_none if get_args(kind) else kind
        group.add_argument(f"--{name}", type=convert, default=SUPPRESS)
    return set(known)


def int_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


def is_local(value: Any) -> bool:
    return isinstance(value, str) and (Path(value).is_absolute() or Path(value).exists())
