"""Copies the shipped folders into a checkpoint, as the flat files that transformers' remote-code loader can follow."""

import re
from os import PathLike
from pathlib import Path

ENTRY = "clinvqa_checkpoint"
FOLDERS = ("configuration", "modeling", "processing")


def remote_code() -> dict[str, str]:
    """The text of each file of a checkpoint's code, by file name."""
    here = Path(__file__).parent
    if Path(__file__).name == "export.py":
        paths = [path for folder in FOLDERS for path in (here.parent / folder).rglob("[!_]*.py")]
        places = {path: path.relative_to(here.parent).with_suffix("").parts for path in paths}
        modules = {"_".join(place): flatten_imports(path, place) for path, place in places.items()}
    else:  # this file is itself part of a checkpoint, so its siblings are flat already
        paths = [path for folder in FOLDERS for path in here.glob(f"{folder}_*.py")]
        modules = {path.stem: path.read_text(encoding="utf-8") for path in paths}
    # The loader fetches only what its entry point imports, and saving again needs every file.
    modules[ENTRY] = "".join(f"from .{name} import *\n" for name in sorted(modules))
    return {f"{name}.py": text for name, text in modules.items()}


def flatten_imports(path: Path, place: tuple[str, ...]) -> str:
    """`place` is the module's folders and name."""

    def flatten(match: re.Match[str]) -> str:
        target = [*place[: -len(match["dots"])], *match["module"].split(".")]
        return f"{match['indent']}from .{'_'.join(target)} import"

    relative_import = r"^(?P<indent> *)from (?P<dots>\.+)(?P<module>[\w.]+) import"
    return re.sub(relative_import, flatten, path.read_text(encoding="utf-8"), flags=re.MULTILINE)


def export_code(folder: str | PathLike) -> None:
    for name, text in remote_code().items():
        Path(folder, name).write_text(text, encoding="utf-8")
