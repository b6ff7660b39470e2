"""`clinvqa predict`, its sheet, and the way back to training."""

import io
import os
import shutil
import stat
import weakref

import openpyxl
import pandas as pd
import pytest
from PIL import Image
from tiny import tiny_image

import clinvqa
from clinvqa import InputError
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli import main
from clinvqa.data.arguments import DataArguments
from clinvqa.data.loading import load_splits

OPEN, CLOSED, STRANGE = "What is the tint?", "Is it red?", "Is the patient pregnant?"
TINTS = ["red", "green", "blue"]


def tint_of(image):
    colour = Image.open(image).resize((1, 1)).getpixel((0, 0))
    return TINTS[colour.index(max(colour))]


@pytest.fixture(scope="module")
def labels(workshop):
    images = [str(workshop / f"patient{number}.png") for number in range(33)]
    return pd.DataFrame({"image": images, "patient_id": range(33), "tint": map(tint_of, images)})


@pytest.fixture(scope="module")
def first(workshop, labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return clinvqa.train(labels, recipe=workshop / "tiny.yaml", label_columns="tint", output_dir=folder, split_seed=2)


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "scans" / "deep").mkdir(parents=True)
    for number in range(6):
        tiny_image(100 + number).save(tmp_path / "scans" / ("deep" if number % 2 else "") / f"{number}.png")
    return tmp_path / "scans"


def test_the_rows_are_the_pipelines_answers_least_sure_first(first, scans, trained):
    tiny_image(0).convert("L").point(lambda level: level // 3).save(scans / "dim.png")
    for model, questions in [
        (first.output_dir, [OPEN, CLOSED, "Red or blue?"]),
        (trained, ["which side?", "what is this?"]),
    ]:
        sheet, vqa = clinvqa.predict(model, scans, questions, decline=False), load_pipeline(model)
        assert len(sheet.drop_duplicates(["image", "question"])) == len(sheet) == 7 * len(questions)
        assert sheet["score"].is_monotonic_increasing
        for row in sheet.itertuples():
            answers = [{"answer": row.prediction, "score": pytest.approx(row.score, abs=1e-4)}]
            if row.runner_up:
                answers.append({"answer": row.runner_up, "score": pytest.approx(row.runner_up_score, abs=1e-4)})
            assert vqa(row.image, row.question, top_k=2, decline=False) == answers


def test_strange_images_come_first_and_what_nobody_can_label_last(first, workshop, tmp_path, monkeypatch):
    (tmp_path / "cut.png").write_bytes((workshop / "patient0.png").read_bytes()[:200])
    images = [tmp_path / "cut.png", workshop / "patient1.png", workshop / "patient2.png", tmp_path / "gone.png"]
    monkeypatch.setattr(first.pipeline.model, "is_familiar", lambda _: pd.Series([True, False]))
    sheet = clinvqa.predict(first.pipeline, images, [STRANGE, OPEN])
    assert sheet["prediction"].eq("cannot answer").tolist() == [True, False, *[True] * 6]
    assert (sheet["image"][0], sheet["score"][0], sheet["runner_up"][0]) == (str(images[2]), 0, "")
    assert "unlike" in sheet["reason"][0]
    assert sheet["score"][2:].isna().all()
    assert sheet["reason"][4:].str.contains("cannot be read").all()
    assert sheet["reason"][2:4].str.contains("not trained on questions").all()


def test_folders_patterns_files_and_tables_name_the_same_images(first, scans, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    files = sorted(map(str, scans.rglob("*.png")))
    (scans / "notes.txt").write_text("no image")
    shutil.copy(files[0], scans / "._0.png")
    (scans / "deep" / "up").symlink_to(scans / "deep")
    table = pd.DataFrame({"file": [*files, files[0]], "lesion_id": "007", "score": "high", "visit": range(7)})
    table.to_csv("table.csv", index=False)
    for images in ("scans", scans, "scans/[0-9d]*", [*files, files[0]], table, "table.csv"):
        sheet = clinvqa.predict(first.pipeline, images).sort_values("image")
        assert sheet["image"].tolist() == files
        assert set(sheet["question"]) == {OPEN}
    assert sheet[["lesion_id", "table_score", "visit"]][:2].to_numpy().tolist() == [
        ["007", "high", ""],
        ["007", "high", "1"],
    ]
    assert "passed over: 1" in caplog.text
    main(["predict", *files, CLOSED, "--model", first.output_dir, "--output", "new/answers.csv"])
    assert sorted(pd.read_csv("new/answers.csv")["image"]) == files


def test_each_image_is_encoded_once_and_few_are_held(first, workshop, monkeypatch):
    vqa, held, encoded = first.pipeline, weakref.WeakValueDictionary(), []
    scale, encode = vqa.processor.scale, vqa.model.encode_images
    monkeypatch.setattr(vqa.processor, "scale", lambda image: held.setdefault(object(), scale(image)))
    monkeypatch.setattr(vqa.model, "encode_images", lambda x: encoded.append((len(x), len(held))) or encode(x))
    clinvqa.predict(vqa, workshop / "patient*.png", [OPEN, CLOSED])
    assert sum(count for count, _ in encoded) == 33
    assert max(alive for _, alive in encoded) <= 16


def test_what_cannot_work_is_refused_and_no_sheet_is_replaced(first, scans, trained, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reviewed.csv").write_text("an hour's work")
    (tmp_path / "empty").mkdir()
    for words, reason in [
        (["scans", "--output", "reviewed.csv"], "--overwrite"),
        (["scans", "--output", "answers.xls"], ".xlsx"),
        (["scans", "--output", "reviewed.csv/answers.csv"], "no folder"),
        (["scnas"], "no such file"),
        (["empty"], "has no images"),
        ([OPEN, "scans"], "no such file"),
        (["scans", OPEN, "scans/0.png"], "Give the images first"),
        (["scans", "--model", str(trained)], "at least one question"),
    ]:
        assert reason in refusal(main, ["predict", "--model", first.output_dir, "--output", "answers.csv", *words])
    assert (tmp_path / "reviewed.csv").read_text() == "an hour's work"
    assert not (tmp_path / "answers.csv").exists()
    clinvqa.predict(first.pipeline, scans, output="reviewed.csv", overwrite=True)
    assert len(pd.read_csv("reviewed.csv")) == 6


def test_the_workbook_is_fit_for_review(first, scans, tmp_path, monkeypatch):
    monkeypatch.setattr("clinvqa.reporting.sheets.workbook.MAX_THUMBNAILS", 4)
    notes = ["=1+1", "007", "#N/A", "tile_x1024_y8", "1/2", "bell\a"]
    table = pd.DataFrame({"image": sorted(scans.rglob("*.png")), "note": notes})
    sheet = clinvqa.predict(first.pipeline, table, output=tmp_path / "answers.xlsx")
    book = openpyxl.load_workbook(tmp_path / "answers.xlsx")
    page = book.active
    columns = {heading.value: cells for heading, *cells in page.columns}
    assert [cell.value for cell in columns["note"]] == [note.replace("\a", "\ufffd") for note in sheet["note"]]
    assert {cell.data_type for cell in columns["note"]} == {"s"}
    assert {(cell.value, cell.number_format) for cell in columns["reviewed_answer"]} == {(None, "@")}
    (drop_down,) = page.data_validations.dataValidation
    assert all(cell.coordinate in drop_down for cell in columns["reviewed_answer"])
    assert sorted(cell.value for (cell,) in book["choices"][drop_down.formula1.split("!")[1]]) == sorted(TINTS)
    assert [(drawing.anchor._from.row, drawing.anchor.to.row) for drawing in page._images] == [
        (n, n) for n in (1, 2, 3, 4)
    ]
    for drawing, image in zip(page._images, sheet["image"], strict=False):
        middle = Image.open(io.BytesIO(drawing._data())).getpixel((112, 112))
        assert middle == pytest.approx(Image.open(image).getpixel((24, 20)), abs=8)


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_only_the_owner_reads_a_sheet_and_any_name_fits_in_it(first, scans, tmp_path, name):
    shutil.copy(scans / "0.png", scans / os.fsdecode(b"caf\xe9.png"))
    table = pd.DataFrame({"image": [scans / "0.png"], "note": ["=cmd|é"]})
    assert len(clinvqa.predict(first.pipeline, scans, output=tmp_path / name)) == 7
    clinvqa.predict(first.pipeline, table, output=tmp_path / name, overwrite=True)
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    if name.endswith(".csv"):
        assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")
        assert pd.read_csv(tmp_path / name)["note"][0] == "'=cmd|é"


def test_a_sheet_moves_with_its_images_and_never_labels_another(first, labels, scans, tmp_path):
    sheet = clinvqa.predict(first.pipeline, scans).assign(reviewed_answer="red").sort_values("image")
    moved = scans.rename(tmp_path / "moved")
    sheet.to_csv(moved / "sheet.csv", sep=";", decimal=",", index=False)
    (tmp_path / "older").mkdir()
    shutil.copy(labels["image"][0], tmp_path / "older" / "2.png")
    reviews = [str(moved / "sheet.csv")]
    args = DataArguments(labels, image_dir=str(tmp_path / "older"), label_columns=["tint"], reviews=reviews)
    assert load_splits(args).rows["image"].str.startswith(str(moved)).sum() == 6
    shutil.copy(moved / "2.png", moved / "0.png")
    with pytest.raises(InputError, match=r"row 2: .*0\.png is not the image that was reviewed"):
        load_splits(args)


@pytest.mark.parametrize("further", [False, True])
def test_training_on_reviews_keeps_the_cut(first, labels, workshop, scans, tmp_path, further):
    new = pd.DataFrame({"image": sorted(scans.rglob("*.png")), "patient_id": range(100, 106)})
    new.loc[0, "patient_id"] = int(first.predictions["patient_id"][0])
    sheet = clinvqa.predict(first.pipeline, new, output=tmp_path / "answers.xlsx")
    book = openpyxl.load_workbook(tmp_path / "answers.xlsx")
    for image, cell in zip(sheet["image"], book.active["F"][1:], strict=True):
        cell.value = None if image.endswith("2.png") else tint_of(image)
    book.save(tmp_path / "reviewed.xlsx")

    flags = {"model_name_or_path": first.output_dir} if further else {"label_columns": "tint", "split_seed": 2}
    reviews = pd.read_excel(tmp_path / "reviewed.xlsx") if further else [tmp_path / "reviewed.xlsx"]
    out = tmp_path / "second"
    second = clinvqa.train(labels, recipe=workshop / "tiny.yaml", reviews=reviews, output_dir=out, **flags)
    assert second.figures["train_samples"] == first.figures["train_samples"] + 4
    assert "--reviews REVIEWS" in (out / "README.md").read_text()
    for run in (second, clinvqa.evaluate(out, labels)):
        assert run.predictions["image"].tolist() == first.predictions["image"].tolist()
        assert run.figures["eval_samples"] == first.figures["eval_samples"]
    main(["compare", first.output_dir, str(out)])
