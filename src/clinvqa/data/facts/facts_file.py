"""The optional file that gives facts their questions, and their labels names and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.facts import Fact
from clinvqa.data.tables.files import read_text
from clinvqa.data.tables.records import MAX_CHARACTERS

KEYS = ("question", "names", "values", "groups", "when")
MAX_BYTES = 2**20


@dataclass(frozen=True)
class Description:
    """What is said about one label column. Groups and `when` refer to values by their label or by any name."""

    question: str = ""
    names: list[str] = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)  # by label; without a name, it counts as empty
    groups: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    when: dict[str, list[str]] = field(default_factory=dict)
    from_model: bool = False  # then the data need not have the column, nor each of its values

    @classmethod
    def of(cls, fact: Fact) -> "Description":
        names = {name: [name, *fact.synonyms.get(name, [])] for name in fact.classes}
        values = {value: names[value] for value in fact.values}
        values |= {label: [] for label in fact.empty_labels}
        groups = {tuple(names[name]): members for name, members in fact.groups.items()}
        return cls(fact.question, fact.names, values, groups, fact.when, from_model=True)


def descriptions_for(source: str | Mapping[str, Any] | None, known: Sequence[Fact]) -> dict[str, Description]:
    """Those of the facts file or, without one, of the facts that a model knows."""
    return read_descriptions(source) if source else {fact.name: Description.of(fact) for fact in known}


def read_descriptions(source: str | Mapping[str, Any]) -> dict[str, Description]:
    """From a YAML file, or from the same content as a dict."""
    where, content = ("facts", source) if isinstance(source, Mapping) else (source, _load(Path(source).expanduser()))
    if not isinstance(content, Mapping) or not content:
        raise InputError(f"{where}: expected the name of each label column, with any of {', '.join(KEYS)} below it")
    return {str(column): _description(entry or {}, f"{where}, {column}") for column, entry in content.items()}


def _load(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"--facts: {path} is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"--facts: {path} is larger than the limit of 1 MB")
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)  # all text: `no` and `007` stay as typed
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({error})") from error


def _description(entry: Any, where: str) -> Description:
    if not isinstance(entry, Mapping) or not entry.keys() <= set(KEYS):
        raise InputError(f"{where}: its keys must be among {', '.join(KEYS)}")
    question = entry.get("question", "")
    if not isinstance(question, str) or len(question) > MAX_CHARACTERS:
        raise InputError(f"{where}: `question` must be one short text")
    values, groups, when = (_lists(entry.get(key) or {}, f"{where}, {key}") for key in KEYS[2:])
    named_groups = {tuple(_texts(names, f"{where}, groups")): members for names, members in groups.items()}
    if () in named_groups or not all([*groups.values(), *when.values()]):
        raise InputError(f"{where}: each entry of `groups` and `when` needs a name and one or more labels")
    return Description(question.strip(), _texts(entry.get("names", []), f"{where}, names"), values, named_groups, when)


def _lists(entries: Any, where: str) -> dict[str, list[str]]:
    if not isinstance(entries, Mapping):
        raise InputError(f"{where}: expected lines of the form `key: [one, another]`")
    if unfinished := [key for key, items in entries.items() if items in ("", None)]:
        raise InputError(f"{where}: nothing follows `{unfinished[0]}:`")
    return {str(key).strip(): _texts(items, f"{where}, {key}") for key, items in entries.items()}


def _texts(items: Any, where: str) -> list[str]:
    items = items.split(",") if isinstance(items, str) else items
    if not isinstance(items, list | tuple) or not all(isinstance(item, str | int) for item in items):
        raise InputError(f"{where}: expected a list of names, such as [one, another]")
    return [text for item in items if (text := str(item).strip())]
