import csv
import json
from threading import Thread

import pytest
import yaml
from stand_in_hub import StandInHub
from tiny import BACKBONES, Q2A, SIZE, tiny_image, tiny_processor
from transformers import AutoModel, set_seed

from clinvqa.cli import main


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Tiny backbones, a recipe on them, and a table whose answers follow from the colour of the image."""
    folder = tmp_path_factory.mktemp("workshop")
    set_seed(0)
    for name in ("dinov2", "resnet", "bert", "gpt2"):
        AutoModel.from_config(BACKBONES[name]()).save_pretrained(folder / name)
    tiny_processor().tokenizer.save_pretrained(folder / "bert")
    recipe = {"recipe": "q2a-compact", "image_backbone": str(folder / "dinov2"), "text_backbone": str(folder / "bert")}
    sizes = {"image_size": SIZE, "grid_size": 2, "per_device_train_batch_size": 16, "per_device_eval_batch_size": 4}
    training = {"num_train_epochs": 2, "learning_rate": 0.01, "bf16": False, "disable_tqdm": True}
    (folder / "tiny.yaml").write_text(yaml.dump(recipe | Q2A | sizes | training))
    with (folder / "table.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "question", "answer"])
        for number in range(33):
            image = tiny_image(number)
            image.save(folder / f"patient{number}.png")
            red, green, blue = image.resize((1, 1)).getpixel((0, 0))
            table.writerow([f"patient{number}.png", "is there a lesion?", "Yes" if red > green else "no"])
            table.writerow([f"patient{number}.png", "which side?", "left" if blue > 128 else "right"])
            table.writerow([f"patient{number}.png", "what is this?", "=1+1" if number % 9 else f"rare {number}"])
    return folder


@pytest.fixture(scope="session")
def flags(workshop):
    return ["--recipe", str(workshop / "tiny.yaml"), "--dataset", str(workshop / "table.csv")]


@pytest.fixture(scope="session")
def train(flags):
    def run(folder, *more):
        main(["train", *flags, "--output_dir", str(folder), *map(str, more)])
        return json.loads((folder / "all_results.json").read_text())

    return run


@pytest.fixture(scope="session")
def trained(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, "--num_train_epochs", 12)
    return folder


@pytest.fixture
def refusal(capsys):
    """The message with which a command exits with status 2."""

    def run(command, *arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        assert stop.value.code == 2
        return capsys.readouterr().err

    return run


@pytest.fixture
def hub(monkeypatch):
    with StandInHub() as server:
        Thread(target=server.serve_forever).start()
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        monkeypatch.setenv("HF_TOKEN", "stand-in")
        yield server
        server.shutdown()
