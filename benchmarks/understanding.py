"""Whether the models understand their questions, and decline what they should.

python benchmarks/understanding.py DATA_FOLDER [packaged] [time] [ham10000] [vqa-rad] [vqa-med] [calibration]

DATA_FOLDER holds vqa-med-2019, vqa-rad, vqa-rad-mmq, ham10000 and cholect50. The wordings in wordings.yaml were written
by a language model that had not seen the reader of questions, and the reader was never changed to suit them.
"""

import argparse
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from PIL import Image
from sklearn.datasets import load_sample_images

import clinvqa
from clinvqa.checkpoints import load_pipeline
from clinvqa.process import tune_process
from clinvqa.processing.images import read_image

sys.path.append(str(Path(__file__).parents[1] / "hub_cards"))
from radiology_labels import radiology_labels

WORDINGS = yaml.safe_load(Path(__file__).with_name("wordings.yaml").read_text(encoding="utf-8"))
FACTS = yaml.safe_load((Path(__file__).parents[1] / "hub_cards" / "radiology_facts.yaml").read_bytes())
HAM_FACTS = {
    "dx": {
        "question": "What is the diagnosis?",
        "values": {
            "nv": ["naevus"],
            "mel": ["melanoma"],
            "bkl": ["benign keratosis"],
            "bcc": ["basal cell carcinoma"],
            "akiec": ["actinic keratosis"],
            "vasc": ["vascular lesion"],
            "df": ["dermatofibroma"],
        },
        "groups": {"malignant": ["mel", "bcc", "akiec"]},
    }
}
RAD_FILE = "VQA_RAD Dataset Public.json"
HAM_IMAGES = 2000
RAD_REGIONS = {"HEAD": "head", "CHEST": "chest", "ABD": "abdomen"}
Figures = Iterator[tuple[str, str]]


def share(outcomes: list[bool]) -> str:
    return f"{np.mean(outcomes):.1%} of {len(outcomes):,}"


def fill(template: str, x: str, y: str = "") -> str:
    def with_article(name: str) -> str:
        return f"{'an' if name[:1].lower() in 'aeio' or name[:2] in ('MR', 'X-', 'ul') else 'a'} {name}"

    return template.format(x=x, y=y, a_x=with_article(x), a_y=with_article(y))


def ask_about(vqa, fact: str, section: str, images: list[str], truths: list[str]) -> dict[str, list[bool]]:
    """For each image: its open question, and a true and a false claim in one plain and in one negated wording."""
    templates, outcomes = WORDINGS["facts"][section], defaultdict(list)
    known = vqa.reader.facts[fact]
    names = WORDINGS["names"].get(section, {})
    names = {value: names.get({"musculoskeletal": "limb"}.get(value, value), [value]) for value in known.values}
    for image, truth in zip(images, truths, strict=True):
        rng = random.Random(f"{fact} {Path(image).name}")
        plain, negated, either = (rng.choice(templates.get(kind) or [""]) for kind in ("plain", "negated", "either"))
        other = rng.choice([value for value in known.values if value != truth])
        true, false = rng.choice(names[truth]), rng.choice(names[other])
        if known.is_yes_no:  # its wordings are whole questions
            pair = [plain, negated] if truth == "yes" else [negated, plain]
            asked = [known.question, known.question, *pair, *pair[::-1], known.question]
        else:
            claims = [fill(plain, true), fill(plain, false), fill(negated, true), fill(negated, false)]
            asked = [
                known.question,
                rng.choice(templates["open"]),
                *claims,
                fill(either, *rng.sample([true, false], 2)),
            ]
        own, reworded, *claimed, chosen = (answers[0]["answer"] for answers in vqa(image, asked))
        outcomes["open question"].append(own == truth)
        outcomes["open, reworded"].append(reworded == truth)
        outcomes["plain pairs"].append(claimed[:2] == ["yes", "no"])
        outcomes["negated pairs"].append(claimed[2:] == ["no", "yes"])
        outcomes["either-or"].append(chosen == truth)
        holds = [own == truth, own == other, own != truth, own != other]
        expected = [own, *("yes" if it else "no" for it in holds), own if own in (truth, other) else "neither"]
        if own != "cannot answer" and not known.is_yes_no:
            given = zip([reworded, *claimed, chosen], expected, strict=True)
            outcomes["contradictions"] += [said != due for said, due in given if said != "cannot answer"]
    return outcomes


def declines(vqa, images: list, question: str) -> list[bool]:
    return ["reason" in answers[0] for answers in vqa(images, question)]


def foreign_images(data: Path) -> dict[str, list]:
    rng = np.random.default_rng(1)
    corners = rng.integers([227, 440], size=(20, 2))
    photos = [photo[y : y + 200, x : x + 200] for photo in load_sample_images().images for y, x in corners]
    return {
        "skin": sorted((data / "ham10000" / "images").iterdir())[-2400::40],
        "surgery": sorted((data / "cholect50" / "frames").rglob("*.jpg"))[-600::10],
        "photos": [*load_sample_images().images, *photos],
        "blank": [Image.new("RGB", (256, 256), tuple(colour)) for colour in rng.integers(256, size=(8, 3)).tolist()],
        "noise": [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (24, 48, 96, 192, 384, 768)],
    }


def packaged(data: Path, folder: Path) -> Figures:
    vqa, labels = load_pipeline(), radiology_labels(str(data / "vqa-med-2019"))
    held_out = labels[labels["split"] != "train"]
    results = {name: defaultdict(list) for name in vqa.reader.facts}
    for row in held_out.to_dict("records"):
        for name in vqa.reader.facts:
            if row[name]:
                truth = FACTS[name]["values"][row[name]][0]
                for kind, outcomes in ask_about(vqa, name, name, [row["image"]], [truth]).items():
                    results[name][kind] += outcomes
    for name, fact in vqa.reader.facts.items():
        yield from ((f"{fact.title}: {kind}", share(outcomes)) for kind, outcomes in results[name].items())

    rad = pd.read_json(data / "vqa-rad" / RAD_FILE).drop_duplicates("image_name")
    rad = rad[~rad["image_name"].isin({Path(image).name for image in labels["image"]})]
    images = [str(data / "vqa-rad" / "VQA_RAD Image Folder" / name) for name in rad["image_name"]]
    yield "VQA-RAD images declined", share(declines(vqa, images, "What is the modality?"))
    outcomes = ask_about(vqa, "region", "region", images, rad["image_organ"].map(RAD_REGIONS).tolist())
    yield from ((f"VQA-RAD, body region: {kind}", share(results)) for kind, results in outcomes.items())

    for kind, pictures in foreign_images(data).items():
        grey = [read_image(picture).convert("L") for picture in pictures]
        yield f"{kind} declined, in colour and grey", share(declines(vqa, pictures + grey, "What is the modality?"))
    for kind, questions in WORDINGS["outside"].items():  # by the question alone, whatever the image
        reasons = [getattr(vqa.reader.read(question), "reason", "") for question in questions]
        yield f"outside questions declined: {kind}", share(list(map(bool, reasons)))


def added_time(data: Path, folder: Path) -> Figures:
    """Against the same network with no facts and no note of its images, in turns."""
    vqa, images = load_pipeline(), sorted((data / "vqa-rad-mmq" / "images").iterdir())[:60]
    bare = deepcopy(vqa.model)
    bare.config.facts = None
    bare.set_familiar_images(None)
    sides = [type(vqa)(model, processor=vqa.processor) for model in (vqa.model, bare)]
    times: list[list[float]] = [[], []]
    for image in images:
        for side, taken in zip(sides, times, strict=True):
            start = time.perf_counter()
            side(image, "Was this taken in the axial plane?")
            taken.append(time.perf_counter() - start)
    ours, without = map(statistics.median, times)
    yield (
        "added time of a first answer",
        f"{ours / without - 1:.1%} ({1000 * ours:.0f} ms against {1000 * without:.0f})",
    )


def ham10000(data: Path, folder: Path) -> Figures:
    table = pd.read_csv(data / "ham10000" / "metadata.csv").sample(HAM_IMAGES, random_state=0)
    flags = {"image_dir": data / "ham10000" / "images", "overwrite_output_dir": True, "num_train_epochs": 10}
    for title, facts in {"with a facts file": {"facts": HAM_FACTS}, "without": {"label_columns": ["dx"]}}.items():
        run = clinvqa.train(table, output_dir=folder / "ham10000", **flags, **facts)
        outcomes = ask_about(
            run.pipeline, "dx", "diagnosis", *(run.predictions[key].tolist() for key in ("image", "answer"))
        )
        yield from ((f"HAM10000 {title}: {kind}", share(results)) for kind, results in outcomes.items())


def free_form(name: str, dataset: Path, folder: Path) -> Figures:
    figures = clinvqa.train(dataset, output_dir=folder / dataset.name, overwrite_output_dir=True).figures
    yield f"{name}: test questions declined", f"{figures['test_declined']:.1%} of {figures['test_samples']}"
    yield f"{name}: accuracy, forced", f"{figures['test_accuracy']:.1%}"


def vqa_med(data: Path, folder: Path) -> Figures:
    yield from free_form("VQA-Med", data / "vqa-med-2019", folder)


def vqa_rad(data: Path, folder: Path) -> Figures:
    yield from free_form("VQA-RAD", data / "vqa-rad-mmq", folder)


def calibration(data: Path, folder: Path) -> Figures:
    """A quarter of VQA-RAD's images is taken out of each of its two splits, and then asked about."""
    rows = pd.read_json(data / "vqa-rad" / RAD_FILE, dtype=False)
    unseen = rows["image_name"].drop_duplicates().sample(frac=0.25, random_state=1)
    asked = rows.loc[rows["image_name"].isin(unseen), ["image_name", "question", "answer"]]
    images = {"image_dir": data / "vqa-rad" / "VQA_RAD Image Folder"}
    for dataset, twin in (("vqa-rad-mmq", True), ("vqa-rad", True), ("vqa-rad-mmq", False)):
        (smaller := folder / f"{dataset}-in-part").mkdir(parents=True, exist_ok=True)
        for file in (data / dataset).glob("*.json"):
            part = pd.read_json(file, dtype=False)
            part[~part["image_name"].isin(unseen)].to_json(smaller / file.name, orient="records")
        flags = {"output_dir": folder / "calibration", "overwrite_output_dir": True, "do_train": True}
        run = clinvqa.train(smaller, calibration_twin=twin, **flags, **images)
        figures = clinvqa.evaluate(run.output_dir, asked, **images).figures
        yield (
            f"{dataset}, {'with' if twin else 'without'} twins: calibration error on unseen images",
            f"{figures['test_calibration_error']:.3f} on {figures['test_samples']} questions, of which "
            f"{figures['test_accuracy']:.1%} are right and {figures['test_declined']:.1%} declined",
        )


PARTS = {
    "packaged": packaged,
    "time": added_time,
    "ham10000": ham10000,
    "vqa-rad": vqa_rad,
    "vqa-med": vqa_med,
    "calibration": calibration,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(PARTS)}. Default: all.")
    parser.add_argument("--output_dir", type=Path, default=Path("out/understanding"))
    args = parser.parse_args()
    tune_process()
    for part in args.parts or PARTS:
        for measure, figure in PARTS[part](args.data, args.output_dir):
            print(f"| {measure} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
