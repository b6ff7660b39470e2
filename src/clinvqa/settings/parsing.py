"""Reads flags, from a command line, a YAML file or keywords, into values of their types."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import Field, fields
from difflib import get_close_matches
from enum import Enum
from numbers import Real
from os import PathLike
from types import MappingProxyType, NoneType
from typing import Any, Literal, NoReturn, get_args, get_origin

from transformers import HfArgumentParser, PreTrainedConfig
from transformers.hf_argparser import string_to_bool

from clinvqa.auto import ARCHITECTURES
from clinvqa.configuration.errors import InputError
from clinvqa.settings.arguments import UNSUPPORTED

Flags = dict[str, Any]
# Config fields that are no flags, since training sets them.
SET_BY_TRAINING = {"class_weights", "temperature", "score_ceiling", "format_version", "vocab_size", "trained_on"}
SET_BY_TRAINING |= {"label_smoothing", "facts", "wordings"}
SET_BY_TRAINING |= {"num_image_centres", "image_distance_limit", "reference_depth"}


class Parser(HfArgumentParser):
    """A flag for each field of some dataclasses. It returns only the flags that were given."""

    def __init__(self, arguments: Sequence[type], prog: str, usage: str, only: Collection[str] = ()) -> None:
        self.only = only
        self.types: dict[str, list[Any]] = {}  # what each field admits
        super().__init__(arguments, prog=prog, usage=f"%(prog)s {usage}", allow_abbrev=False)

    def _parse_dataclass_field(self, parser: ArgumentParser, field: Field) -> None:
        if self.only and field.name not in self.only:
            return
        self.types[field.name] = [get_origin(kind) or kind for kind in get_args(field.type)]
        field = copy(field)
        if field.name in UNSUPPORTED:
            field.metadata = MappingProxyType({"help": SUPPRESS})
        if str in self.types[field.name] and get_origin(field.type) is not list and list not in self.types[field.name]:
            is_choice = any(isinstance(kind, type) and issubclass(kind, Enum) for kind in self.types[field.name])
            field.type = field.type if is_choice else str  # the union's other types come as keywords only
        super()._parse_dataclass_field(parser, field)
        if field.default is None and field.type in (int, float):
            self._actions[-1].type = or_none(field.type)

    def add_config_flags(self) -> None:
        group = self.add_argument_group("config fields", "Each is described in its config class; `none` unsets one.")
        for name, field in config_fields(*ARCHITECTURES).items():
            kind: Any = str if get_origin(field.type) is Literal else field.type
            self.types[name] = list(get_args(kind))
            convert = string_to_bool if kind is bool else or_none(get_args(kind)[0]) if get_args(kind) else kind
            group.add_argument(f"--{name}", type=convert, default=SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)  # without the usage, which fills several screens

    def refuse(self, word: str) -> NoReturn:
        close = get_close_matches(word, [f"--{name}" for name in self.types], 1, 0.8)
        raise InputError(f"{word} is not a flag of {self.prog}." + (f" Did you mean {close[0]}?" if close else ""))

    def given(self, argv: Sequence[str]) -> Flags:
        unset = Namespace(**{action.dest: ... for action in self._actions})
        flags, unknown = self.parse_known_args(argv, unset)
        if unknown:
            self.refuse(unknown[0].split("=")[0])
        return {name: value for name, value in vars(flags).items() if value is not ...}

    def checked(self, keywords: Mapping[str, Any]) -> Flags:
        """Keywords or a recipe's lines, read as the same flags are on a command line."""
        flags: Flags = {}
        for name, value in keywords.items():
            if f"--{name}" not in self._option_string_actions or name == "help":
                self.refuse(f"--{name}")
            admitted = self.types.get(name, [])
            if value is None and NoneType in admitted:
                flags[name] = None
            elif is_plain(value):
                flags |= self.given([f"--{name}={as_word(value)}"])
            elif isinstance(value, list | tuple) and all(map(is_plain, value)):
                flags |= self.given(as_argv({name: value})) if value else {name: []}
            elif any(isinstance(kind, type) and isinstance(value, kind) for kind in admitted):
                flags[name] = value
            else:
                raise InputError(f"--{name} cannot be {'None' if value is None else f'a {type(value).__name__}'}.")
        return flags


def fill(arguments: type, flags: Flags) -> Any:
    names = {field.name for field in fields(arguments)}
    try:
        return arguments(**{name: flags[name] for name in names & flags.keys()})
    except ValueError as error:  # transformers' checks of the flags
        raise InputError(str(error)) from error
    except RecursionError:
        raise InputError("The JSON of a flag is nested too deeply.") from None


def config_fields(*architectures: str) -> dict[str, Field]:
    """The fields of those architectures' configs that are flags."""
    found: dict[str, Field] = {}
    for architecture in architectures:
        config = ARCHITECTURES[architecture].config_class
        taken = SET_BY_TRAINING | {field.name for field in fields(PreTrainedConfig)} | set(config.sub_configs)
        found |= {field.name: field for field in fields(config) if field.name not in taken}
    return found


def or_none(kind: type) -> Any:
    def number(text: str) -> Any:
        return None if text.lower() == "none" else kind(text)

    return number


def is_plain(value: Any) -> bool:
    """Whether one word of a command line can say it."""
    return isinstance(value, str | Real | PathLike)


def as_argv(flags: Mapping[str, Any]) -> list[str]:
    values = {name: value if isinstance(value, list | tuple) else [value] for name, value in flags.items()}
    return [word for name, items in values.items() for word in (f"--{name}", *map(as_word, items))]


def as_word(value: Any) -> str:
    if isinstance(value, Enum):
        return str(value.value)
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
