"""The file of question templates that `clinvqa generate` fills in."""

from dataclasses import dataclass
from pathlib import Path
from string import Formatter

import yaml

from clinvqa.configuration.errors import InputError
from clinvqa.data.tables.files import read_text

DEFAULT_TEMPLATES = Path(__file__).parent / "templates" / "surgery.yaml"


@dataclass(frozen=True)
class Template:
    category: str
    question: str
    answer: str
    if_none: str = ""  # the answer where a cell of `answer` is empty; without it, such a row asks nothing
    fact: str = ""  # names a thing that each frame has one value of, so that it can be asked in any wording

    @property
    def fields(self) -> list[str]:
        return fields_in(self.question) + fields_in(self.answer)


@dataclass(frozen=True)
class Templates:
    questions: list[Template]
    none: frozenset[str]  # cells that count as empty, in lower case


def fields_in(text: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(text) if name is not None]


def read_templates(path: Path = DEFAULT_TEMPLATES) -> Templates:
    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)  # all text: `yes` and `007` stay as typed
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML ({error})") from error
    except RecursionError:
        raise InputError(f"{path}: lists or mappings are nested too deeply to be read") from None
    match {"none": [], **content} if isinstance(content, dict) else None:
        case {"questions": [*entries], "none": [*none], **others} if entries and not others:
            if not all(isinstance(cell, str) for cell in none):
                raise InputError(f"{path}: `none` is a list of words, such as [null_verb, none]")
            questions = [_to_template(entry, f"{path}, template {number}") for number, entry in enumerate(entries, 1)]
            return Templates(questions, frozenset(cell.casefold() for cell in none))
    raise InputError(f"{path}: expected a list `questions`, and optionally a list `none`")


def _to_template(entry: object, where: str) -> Template:
    if not isinstance(entry, dict) or not all(isinstance(text, str) and text for text in entry.values()):
        raise InputError(f'{where}: expected text for each key; an answer needs quotes, as in "{{phase}}"')
    try:
        template = Template(**entry)
        for text in (template.question, template.answer):
            text.format_map(dict.fromkeys(template.fields, ""))
    except TypeError as error:
        raise InputError(f"{where}: the keys are category, question, answer and, optionally, if_none, fact") from error
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{where}: braces must hold the name of a column ({error})") from error
    if template.fact and fields_in(template.question):
        raise InputError(f"{where}: a fact has one question, so that question takes no column")
    return template
