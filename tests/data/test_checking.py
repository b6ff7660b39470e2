"""Checking images, and the cache of what was found."""

import os
import subprocess
import sys

import pytest
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.data.arguments import DataArguments
from clinvqa.data.cache import write_whole
from clinvqa.data.loading import load_splits
from clinvqa.processing.images import read_image


@pytest.fixture
def args(folder):
    (folder / "t.csv").write_text("image,question,answer\n" + "".join(f"{index}.png,?,a\n" for index in range(12)))
    return DataArguments(str(folder / "t.csv"), cache_dir=str(folder / "cache"))


@pytest.fixture
def decoded(monkeypatch):
    sources = []
    monkeypatch.setattr("clinvqa.data.checks.read_image", lambda source: sources.append(source) or read_image(source))
    return sources


def test_only_new_and_changed_files_are_decoded_again(args, folder, draw, decoded):
    first = load_splits(args).rows
    assert load_splits(args).rows.equals(first)
    assert len(decoded) == 12

    before = (folder / "3.png").stat()
    draw(folder / "3.png", 99)
    os.utime(folder / "3.png", ns=(before.st_atime_ns, before.st_mtime_ns))  # as unpacking an archive does
    assert (load_splits(args).rows["digest"] != first["digest"]).tolist() == [index == 3 for index in range(12)]
    assert decoded[12:] == [str(folder / "3.png")]

    (folder / "4.png").unlink()
    with pytest.raises(InputError, match="row 6"):
        load_splits(args)


def test_a_new_reader_decodes_everything_again(args, decoded, monkeypatch):
    load_splits(args)
    monkeypatch.setattr("clinvqa.data.checked_images.READER_VERSION", -1)
    load_splits(args)
    assert len(decoded) == 24


@pytest.mark.parametrize("start", [0, 100, 3000, -300])
def test_the_cache_is_private_and_a_damaged_one_is_rebuilt(args, folder, start):
    first = load_splits(args).rows
    (file,) = (folder / "cache" / "checked").iterdir()
    assert (file.parent.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    content = bytearray(file.read_bytes())
    content[start : start + 200] = bytes(200)
    file.write_bytes(content)
    assert load_splits(args).rows.equals(first)


def test_a_cache_that_cannot_be_written_is_explained_and_stops_only_what_needs_it(args, folder, monkeypatch, caplog):
    monkeypatch.setenv("CLINVQA_CACHE", str(folder / "0.png" / "cache"))
    assert len(load_splits(DataArguments(args.dataset)).rows) == 12
    assert "check the images again" in caplog.text
    with pytest.raises(InputError, match=r"^cannot write to the cache .* \(not a directory\); set .* CLINVQA_CACHE"):
        load_splits(DataArguments("phantom"))


def test_a_failed_write_names_its_file_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match=r"taken'$"):
        write_whole(tmp_path / "taken", b"content")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.parametrize("colour", ["black", "white", "green"])
def test_a_blank_image_is_a_bad_row_and_the_advice_works(args, folder, colour):
    Image.new("RGB", (8, 8), colour).save(folder / "5.png")
    with pytest.raises(InputError, match=r"(?s)row 7: .*5\.png: is blank.*--skip_bad_rows"):
        load_splits(args)
    args.skip_bad_rows = True
    splits = load_splits(args)
    assert (len(splits.rows), splits.skipped) == (11, 1)


def test_a_folder_named_phantom_comes_before_the_short_name(args, folder, monkeypatch):
    (folder / "phantom").mkdir()
    (folder / "t.csv").rename(folder / "phantom" / "t.csv")
    monkeypatch.chdir(folder)
    assert len(load_splits(DataArguments("phantom", image_dir=".")).rows) == 12


def test_the_audit_does_not_import_torch(args):
    command = ["clinvqa", "audit", args.dataset]
    code = f"import sys; sys.argv = {command}; import clinvqa.cli; clinvqa.cli.main(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
