"""Which files of a folder a run wrote. No others are ever replaced."""

import json
from collections.abc import Iterable
from pathlib import Path

import xxhash

from clinvqa.auto import ARCHITECTURES
from clinvqa.configuration.export import ENTRY
from clinvqa.runs.provenance import SEEN_FILE
from clinvqa.training.resuming import read_object

MANIFEST = ".run_files.json"
CARD, FIGURES, PREDICTIONS, REPORT, TABLE = (
    "README.md",
    "all_results.json",
    "predictions.csv",
    "report.html",
    "results.csv",
)
RESULT_FILES = (FIGURES, PREDICTIONS, REPORT)
BACKBONE_FILES = ("config.json", "model.safetensors", "preprocessor_config.json")
MODEL_FILES = ("config.json", "model.safetensors", "processor_config.json", "tokenizer.json", "tokenizer_config.json")
# A document that someone has edited is theirs. In a folder without a manifest, a run's holds this text.
DOCUMENTS = {
    CARD: b"It was made with clinvqa",
    FIGURES: b'"skipped_rows"',
    PREDICTIONS: b'"image","question","answer","prediction","score","correct","answer_type","category"',
    REPORT: b": evaluation report</title>",
    TABLE: b'"variant","runs"',
}


def written_files(folder: Path) -> set[str]:
    present = {path.name for path in folder.glob("*") if path.is_file()}
    if MANIFEST not in present:
        documents = {name for name in present & DOCUMENTS.keys() if DOCUMENTS[name] in (folder / name).read_bytes()}
        return documents | (present & saved_model_files(folder))
    listed = read_object(folder / MANIFEST)
    return {name for name in present & listed.keys() if listed[name] == checksum(folder / name)}


def saved_model_files(folder: Path) -> set[str]:
    """The files of a model that the first release or `save_pretrained` wrote, which leave no manifest."""
    if read_object(folder / "config.json").get("model_type") not in [*ARCHITECTURES]:
        return set()
    entry = folder / f"{ENTRY}.py"
    imported = entry.read_text(encoding="utf-8").split() if entry.is_file() else []
    code = {f"{word[1:]}.py" for word in imported if word.startswith(".")}
    return {*MODEL_FILES, *code, entry.name, SEEN_FILE, "vocab.txt", "added_tokens.json", "special_tokens_map.json"}


def write_manifest(files: Iterable[Path], place: Path) -> None:
    listed = {file.name: checksum(file) for file in sorted(files)}
    (place / MANIFEST).write_text(json.dumps(listed, indent=2) + "\n", encoding="utf-8")


def checksum(file: Path) -> str | None:
    return xxhash.xxh3_64_hexdigest(file.read_bytes()) if file.name in DOCUMENTS else None
