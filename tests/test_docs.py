"""Runs the manual's Python examples and `clinvqa` commands, on the real default backbones and a few questions."""

import json
import re
import shlex
import shutil
from pathlib import Path

import av
import pandas as pd
import pytest
from PIL import Image
from pydicom.examples import ct
from tiny import tiny_image

from clinvqa.cli import main
from clinvqa.data.readers.phantom import lesion_boxes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
BRIEFLY = ["--max_steps", "1", "--overwrite_output_dir"]
FEW = ["--max_train_samples", "32", "--max_eval_samples", "2", "--max_predict_samples", "2"]
SHORTENING = {"train": BRIEFLY + FEW, "sweep": BRIEFLY + FEW, "pretrain": BRIEFLY, "evaluate": FEW[2:]}
# Servers, Hub datasets, and the long runs behind the published figures.
NOT_RUN = re.compile(r"clinvqa demo|--dataset (vqa-rad|\$)")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "scans").mkdir()
    scans = [shutil.copy(scan, folder / "scans") for scan in list(lesion_boxes())[:8]]
    rows = [f"{scan},case{number},{'ab'[number % 2]}" for number, scan in enumerate(scans)]
    (folder / "annotations.csv").write_text("\n".join(["image,video,phase", *rows]))
    (folder / "questions.csv").write_text("\n".join(["image,question,answer", *rows]))
    tiny_image(0).save(folder / "scan.jpg")
    ct.save_as(folder / "scan.dcm")
    with av.open(folder / "case01.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=1, width=1280, height=720)
        video.mux(
            [
                *stream.encode(av.VideoFrame.from_image(Image.effect_noise((1280, 720), 60).convert("RGB"))),
                *stream.encode(),
            ]
        )
    main(["train", "--output_dir", str(folder / "out" / "model"), *BRIEFLY, *FEW])
    return folder


def examples(page):
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            yield code
        else:
            commands = re.findall(r"(?:^|&& )clinvqa .*", code, re.MULTILINE)
            yield from (
                shlex.split(line.removeprefix("&& "), comments=True)[1:]
                for line in commands
                if not NOT_RUN.search(line)
            )


def run_examples(page):
    for name, content in re.findall(r"^```yaml\n# (\w+\.yaml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        Path(name).write_text(content)
    for example in examples(page):
        if isinstance(example, str):
            exec(example, {})
            continue
        brief = SHORTENING.get(example[0], [])
        main(example + ([] if "--predictions_file" in example else brief))
        if "--output_dir" in example:
            assert any(Path(example[example.index("--output_dir") + 1]).iterdir())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list(examples(page)) and page != TUTORIAL], ids=lambda page: page.name
)
def test_the_examples_run(page, desk, monkeypatch):
    monkeypatch.chdir(desk)
    run_examples(page)


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    """On drawn images in the layout of HAM10000, whose licence keeps its own out of the project."""
    monkeypatch.chdir(tmp_path)
    Path("ham10000/images").mkdir(parents=True)
    diagnoses = ["nv", "mel", "bkl", "bcc", "akiec", "vasc", "df"]
    rows = [(f"HAM_{n // 2}", f"ISIC_{n}", diagnoses[n // 2 % 7], 30 + n // 4, "female") for n in range(126)]
    table = pd.DataFrame(rows, columns=["lesion_id", "image_id", "dx", "age", "sex"])
    table.to_csv("ham10000/metadata.csv", index=False)
    for number, name in enumerate(table["image_id"]):
        tiny_image(number).save(f"ham10000/images/{name}.jpg")
    run_examples(TUTORIAL)
    first, second = (json.loads(Path("out", run, "all_results.json").read_text()) for run in ("first", "second"))
    assert first["train_samples"] < second["train_samples"] < first["train_samples"] + len(pd.read_csv("new.csv"))
    assert "B - A" in capsys.readouterr().out


def test_the_map_of_the_source_names_what_exists():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs" / "source.md").read_text())
    assert len(paths) > 20
    assert [
        path for path in paths if not any((root / path).exists() for root in (ROOT, ROOT / "src" / "clinvqa"))
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
