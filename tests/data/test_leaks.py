"""What must stay on one side of a cut, and what the audit says when the source's own splits share it."""

import random

import numpy as np
import pandas as pd
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom.data import get_testdata_file

from clinvqa.cli import main
from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.groups import group_rows, label_rows
from clinvqa.data.loading import load_splits, load_uncut
from clinvqa.data.near_copies import draw_sketch, find_copies
from clinvqa.data.splits import folds, hold_out
from clinvqa.evaluation.audit import audit
from clinvqa.processing.images import read_image


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def scene(seed, side=96):
    return Image.fromarray(noise(seed, 12, 12)).resize((side, side))


def write_dicom(path, seed, patient="", frames=1, study="1.2.3"):
    scan = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    scan.set_pixel_data(noise(seed, frames, 8, 8).squeeze(), "MONOCHROME2", 8)
    del scan.PixelPaddingValue
    scan.PatientID, scan.StudyInstanceUID = patient, study
    scan.save_as(path)
    return path.name


def table(folder, images, flags=(), **columns):
    pd.DataFrame({"image": images, "question": "?", "answer": "a", **columns}).to_csv(folder / "t.csv", index=False)
    return DataArguments(str(folder / "t.csv"), **dict(flags))


def numbered(folder, **columns):
    return table(folder, [f"{index}.png" for index in range(12)], **columns)


def assert_groups(args, truth):
    """The groups are those of `truth`, and no cut or fold goes through one."""
    rows = load_splits(args).rows.assign(truth=truth)
    assert rows["group"].nunique() == len(set(truth)) == len(rows[["group", "truth"]].drop_duplicates())
    for cut in (rows, *folds(rows, 3, 0)):
        assert cut["split"].nunique() == 3
        assert cut.groupby("truth")["split"].nunique().max() == 1


@pytest.mark.parametrize("split_by", [None, "image"])
def test_the_frames_of_one_file_stay_together(tmp_path, split_by):
    files = [write_dicom(tmp_path / f"v{index}.dcm", index, frames=4) for index in range(6)]
    images = [f"{file}#{frame}" for file in files for frame in range(4)]
    assert_groups(table(tmp_path, images, {"split_by": split_by}), [index // 4 for index in range(24)])


def test_dicom_patients_stay_together_and_their_ids_go_nowhere(tmp_path, capsys, caplog):
    images = [write_dicom(tmp_path / f"{index}.dcm", index, f"MRN-77{index % 6}") for index in range(18)]
    args = table(tmp_path, images, {"cache_dir": str(tmp_path / "cache")})
    assert_groups(args, [index % 6 for index in range(18)])
    main(["audit", args.dataset])
    printed = capsys.readouterr().out
    assert "DICOM PatientID" in printed
    stored = b"".join(file.read_bytes() for file in (tmp_path / "cache").rglob("*.*")).decode("latin-1")
    assert stored
    assert "mrn-77" not in (printed + caplog.text + stored + load_splits(args).rows.to_csv()).casefold()


@pytest.mark.parametrize("patients", [["X1"] * 8, ["X1", ""] * 4, ["Anonymous", "UNKNOWN"] * 4])
def test_an_anonymisers_id_is_no_group(tmp_path, patients):
    images = [write_dicom(tmp_path / f"{index}.dcm", index, patient) for index, patient in enumerate(patients)]
    assert_groups(table(tmp_path, images), range(8))


def test_the_slices_of_an_anonymised_study_stay_together(tmp_path):
    images = [write_dicom(tmp_path / f"{index}.dcm", index, "X1", study=f"1.2.{index % 4}") for index in range(12)]
    assert_groups(table(tmp_path, images), [index % 4 for index in range(12)])


def test_ids_match_in_any_letter_case(folder):
    assert_groups(numbered(folder, patient=[f"{p}{n}" for n in range(6) for p in "Pp"]), np.arange(12) // 2)


def test_a_lesion_filed_under_two_patients_joins_them(folder):
    lesions = ["a", "b", "B", "c", *"defghi", "", "unknown"]
    args = numbered(folder, patient_id=np.arange(12) // 2, Lesion_ID=lesions)
    assert_groups(args, [0, 0, 0, 0, 2, 2, 3, 3, 4, 4, 5, 5])


def test_patients_stay_together_when_another_column_is_the_group(folder):
    assert_groups(numbered(folder, group=range(12), patient=np.arange(12) // 3), np.arange(12) // 3)


def test_lesions_numbered_within_each_patient_join_nobody(folder):
    args = numbered(folder, patient=np.arange(12) // 2, lesion_id=[1, 2] * 6, study_id="TRIAL")
    assert_groups(args, np.arange(12) // 2)


def test_a_picture_filed_under_two_patients_joins_them(folder):
    images = [f"{index}.png" for index in (0, 1, 1, 2, 3, 4, 5, 6, 7, 8)]
    assert_groups(table(folder, images, patient=np.arange(10) // 2), [0, 0, 0, 0, 2, 2, 3, 3, 4, 4])


def test_a_title_card_in_every_video_joins_none_and_is_reported(folder):
    images = [f"{index}.png" for video in range(1, 6) for index in (0, video)]
    args = table(folder, images, video=np.arange(10) // 2)
    assert_groups(args, np.arange(10) // 2)
    assert [overlap.images for overlap in audit(load_splits(args)).shared] == [1, 1, 1]


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from(["", *"stuvwxyz"])), min_size=1, max_size=12))
def test_groups_are_the_chains_of_shared_values(pairs):
    rows = pd.DataFrame(pairs, columns=["group", "other:patient"]).assign(image=list(map(str, range(len(pairs)))))
    chains = []
    for pair in pairs:
        linked = [chain for chain in chains if chain & set(pair)]
        chains = [chain for chain in chains if chain not in linked] + [set(pair).union(*linked) - {""}]
    if rows["other:patient"].nunique() == 1:
        chains = [{group} for group in rows["group"]]
    expected = [min(next(chain for chain in chains if group in chain)) for group in rows["group"]]
    assert group_rows(label_rows(rows, {})[0])["group"].tolist() == expected


def test_a_cut_without_these_faults_is_the_cut_by_the_group_column(folder):
    patients = [f"P{index // 2}" for index in range(12)]
    rows = load_splits(numbered(folder, patient=patients, lesion_id=range(12))).rows
    assert (rows["split"] == "test").tolist() == hold_out(patients, 0.15, 0).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_three_groups_of_any_size_fill_three_splits(folder, seed):
    args = numbered(folder, flags={"split_seed": seed}, video=[0, 1, *[2] * 10])
    assert load_splits(args).rows["split"].nunique() == 3


def test_the_advice_for_too_few_groups_works(tmp_path):
    images = [write_dicom(tmp_path / f"{index}.dcm", index, f"p{index % 2}") for index in range(6)]
    with pytest.raises(InputError, match=r"too few groups.*--split_by image"):
        load_splits(table(tmp_path, images))
    assert load_splits(table(tmp_path, images, {"split_by": "image"})).rows["split"].nunique() == 3

    file = write_dicom(tmp_path / "v.dcm", 0, frames=3)
    frames = [f"{file}#{frame}" for frame in range(3)]
    with pytest.raises(InputError, match=r"all three splits in a `split` column\.$"):
        load_splits(table(tmp_path, frames))
    splits = load_splits(table(tmp_path, frames, split=["train", "validation", "test"]))
    assert [overlap.files for overlap in audit(splits).shared] == [1, 1, 1]


@pytest.fixture
def copies(tmp_path):
    """Eight pictures, then a JPEG of each, then a smaller copy of each."""
    for index in range(8):
        scene(index).save(tmp_path / f"{index}.png")
        scene(index).save(tmp_path / f"{index}.jpg", quality=60)
        scene(index).resize((60, 50)).save(tmp_path / f"{index}.bmp")
    return [f"{index}.{suffix}" for suffix in ("png", "jpg", "bmp") for index in range(8)]


def test_near_copies_stay_together(tmp_path, copies):
    assert_groups(table(tmp_path, copies), np.arange(24) % 8)


def test_the_audit_tells_what_given_splits_share_and_quotes_no_cell(tmp_path, copies):
    visits = [f"secret{index % 20}" for index in range(24)]
    args = table(tmp_path, copies, split=["train"] * 8 + ["test"] * 16, visitId=visits, fluid="yes", qid=range(24))
    result = audit(load_uncut(args)[0])
    assert result.to_json()["shared"] == [
        {"splits": ("train", "test"), "images": 16, "groups": 0, "questions": 0}
        | {"near_copies": 16, "columns": {"visitId": 4}}
    ]
    assert 'columns: image from "image"' in result.summary()
    (caveat,) = result.caveats()
    assert 'near-copies: 16, values of the column "visitId": 4' in caveat
    assert "secret" not in caveat + result.details()


def test_a_class_that_a_split_lacks_is_named(folder):
    args = numbered(folder, answer=["rare", *["common"] * 11], split=["train"] * 9 + ["test"] * 3)
    result = audit(load_uncut(args)[0])
    assert "not measured there: rare" in result.summary()
    assert ["no test question" in caveat and "rare" not in caveat for caveat in result.caveats()] == [True]


def test_look_alikes_are_not_copies():
    square = np.pad(np.full((16, 16), 150), 8) + 40
    noisy = [Image.fromarray((square + noise(seed, 32, 32) // 8).astype(np.uint8)) for seed in range(50)]
    red, black = scene(0), Image.new("L", (96, 96))
    coloured = [Image.merge("RGB", bands) for bands in ((red, black, black), (black, red, black))]
    tiny = [Image.fromarray(noise(seed, 4, 4)) for seed in range(500)]
    for images in (noisy, coloured, tiny):
        assert find_copies([draw_sketch(image) for image in images]) == list(range(len(images)))
    assert load_splits(DataArguments("phantom")).rows["group"].nunique() == 400


def test_a_slow_video_is_no_chain_of_copies():
    shots = [scene(seed) for seed in range(6)]
    frames = [Image.blend(shots[step // 40], shots[step // 40 + 1], step % 40 / 40) for step in range(200)]
    firsts = find_copies([draw_sketch(frame) for frame in frames])
    assert len(set(firsts)) < 200
    assert max(map(firsts.count, firsts)) < 40


def test_copies_of_real_scans_are_found_and_other_scans_are_not(real_data, tmp_path):
    paths = sorted((real_data / "vqa-med-2019").glob("*Validation/Val_images/*.jpg"))
    rng, copies = random.Random(0), []
    for path in paths[:100]:
        image, scale = Image.open(path), rng.choice([0.4, 0.7, 1, 1])
        image.resize((int(image.width * scale), int(image.height * scale))).save(tmp_path / "c.jpg", quality=50)
        copies.append(draw_sketch(read_image(tmp_path / "c.jpg")))
    firsts = find_copies([draw_sketch(read_image(path)) for path in paths] + copies)
    assert np.mean(np.equal(firsts[:100], firsts[500:])) >= 0.95
    assert len(set(firsts[:500])) >= 498


def test_the_report_says_what_the_given_splits_share(folder):
    args = numbered(folder, patient=[f"Roe{index % 8}" for index in range(12)], split=["train"] * 8 + ["test"] * 4)
    (folder / "p.csv").write_text("question,prediction\n" + "?,a\n" * 4)
    flags = ["--dataset", args.dataset, "--predictions_file", folder / "p.csv", "--output_dir", folder / "out"]
    main(["train", "--do_eval", *map(str, flags)])
    report = (folder / "out" / "report.html").read_text()
    assert "The training and test splits overlap" in report
    assert "patients or videos: 4" in report
