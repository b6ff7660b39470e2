"""Whether reviewing a model's least sure images of HAM10000 helps more than reviewing as many random ones.

python benchmarks/reviewing.py HAM10000_FOLDER [--seeds 3] [--reviews 300]

Each seed deals the lesions of one fixed sample into training, validation, test and a pool. The dataset's own diagnoses
stand in for the reviewer.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import clinvqa

LESIONS = {"train": 300, "validation": 150, "test": 750, "pool": 1050}
QUESTION = "What is the diagnosis?"
NAMES = {
    "mel": "melanoma",
    "nv": "naevus",
    "bkl": "benign keratosis",
    "bcc": "basal cell carcinoma",
    "akiec": "actinic keratosis",
    "vasc": "vascular lesion",
    "df": "dermatofibroma",
}
FACTS = {"dx": {"question": QUESTION, "values": {label: [name] for label, name in NAMES.items()}}}
FIGURES = ("accuracy", "balanced_accuracy", "dx_melanoma_sensitivity")


def dealt(folder: Path, seed: int) -> pd.DataFrame:
    table = pd.read_csv(folder / "metadata.csv")
    lesions = table["lesion_id"].drop_duplicates().sample(sum(LESIONS.values()), random_state=0)
    parts = np.random.default_rng(seed).permutation(np.repeat(list(LESIONS), list(LESIONS.values())))
    table = table.merge(pd.DataFrame({"lesion_id": lesions, "split": parts}))
    images = [str(folder / "images" / f"{name}.jpg") for name in table["image_id"]]
    return table[["lesion_id", "dx", "split"]].assign(image=images)


def reviewed_sheet(model: str, pool: pd.DataFrame) -> pd.DataFrame:
    """In the order of `clinvqa predict`. Evaluating gives the same scores, and takes the images from the cache."""
    rows = clinvqa.evaluate(model, pool).predictions
    sureness = rows["score"].mask(rows["declined"] != "", 0)
    sheet = rows.loc[sureness.sort_values(kind="stable").index, ["image", "question", "prediction", "answer"]]
    return sheet.rename(columns={"answer": "reviewed_answer"}).merge(pool[["image", "lesion_id"]])


def trial(folder: Path, seed: int, count: int, place: Path) -> list[dict]:
    table = dealt(folder, seed)
    labels, pool = table[table["split"] != "pool"], table[table["split"] == "pool"].drop(columns="split")
    print(f"Seed {seed}, images: {table['split'].value_counts().to_dict()}", flush=True)
    flags = {"facts": FACTS, "seed": seed, "disable_tqdm": True}
    first = clinvqa.train(labels, output_dir=place / "first", **flags)
    sheet = reviewed_sheet(first.output_dir, pool)
    sheets = {"random": sheet.sample(count, random_state=seed), "least sure": sheet[:count]}
    runs = {
        name: clinvqa.train(labels, reviews=rows, output_dir=place / name, **flags) for name, rows in sheets.items()
    }

    against_random = clinvqa.compare(runs["random"], runs["least sure"])
    for name in FIGURES:
        found = against_random.differences[name]
        print(f"  {name}, least sure less random: {found.difference:+.1%} ({found.low:+.1%} to {found.high:+.1%})")
    lines = []
    for name, run in {"none": first, **runs}.items():
        figures = clinvqa.compare(first, run).figures
        line = {"reviews": name, "seed": seed} | {figure: figures[f"{figure}_b"] for figure in FIGURES}
        if name in sheets:
            answers = sheets[name]["reviewed_answer"]
            line |= {"corrected": (answers != sheets[name]["prediction"]).mean(), "naevi": (answers == "naevus").mean()}
        lines.append(line)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="With metadata.csv and images/.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--reviews", type=int, default=300)
    args = parser.parse_args()
    lines = []
    for seed in range(args.seeds):
        with TemporaryDirectory() as place:
            lines += trial(args.folder.resolve(), seed, args.reviews, Path(place))
    table = pd.DataFrame(lines).set_index(["reviews", "seed"]) * 100
    print(table.round(1).to_string())
    print(table.groupby("reviews", sort=False).agg(["mean", "std"]).round(1).to_string())
    print(f"{time.process_time() / 60:.1f} minutes of CPU time")


if __name__ == "__main__":
    main()
