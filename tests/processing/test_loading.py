"""Loading by Hub id, with the real client against a stand-in on loopback, or a port there that nothing answers on."""

import socket
import time
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from huggingface_hub import constants
from tiny import ANSWERS, BACKBONES, QUESTIONS, tiny_image, tiny_model, tiny_processor
from transformers import AutoModel

from clinvqa import InputError, JointEmbeddingForVQA, VQAPipeline, VQAProcessor
from clinvqa.checkpoints import load_pipeline
from clinvqa.configuration import downloads

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


class Files(BaseHTTPRequestHandler):
    """Serves FOLDER/owner/name/commit/file to those who have the token. As some mirrors do, it names no commit for a
    file that is missing, so the client does not remember that."""

    def do_GET(self):
        repo, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit = COMMITS.get(revision, revision)
        file = self.server.folder / repo[1:] / commit / name
        found = bool(rest) and file.is_file()
        body = file.read_bytes() if found else b""
        allowed = self.headers.get("Authorization") == "Bearer hf_secret"
        self.send_response(self.server.status or (401 if not allowed else 200 if found else 404))
        self.send_header("Content-Length", len(body))
        if found:
            self.send_header("ETag", sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", commit)
        elif allowed:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@contextmanager
def hub_at(port):
    url = f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "ENDPOINT", url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr("transformers.utils.hub._hf_api", None)
        patch.setattr("huggingface_hub.hf_api.api.endpoint", url)
        patch.setattr(downloads, "down_until", {})
        yield


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server, hub_at(server.server_port):
        server.folder, server.status = tmp_path / "hub", None
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def options(tmp_path):
    return {"token": "hf_secret", "cache_dir": str(tmp_path / "cache")}


def publish(hub, revision, mean):
    vqa = VQAPipeline(tiny_model("joint", temperature=1 + mean), processor=tiny_processor(), device="cpu")
    vqa.processor.image_processor.image_mean = [mean] * 3
    vqa.save_pretrained(hub.folder / "me/vqa" / COMMITS[revision])
    return answers(vqa)


def answers(vqa):
    return {item["answer"]: round(item["score"], 5) for item in vqa(tiny_image(0), QUESTIONS[0])}


def test_everything_comes_from_one_revision_with_the_given_options(hub, options):
    old, new = publish(hub, "v1", 0.1), publish(hub, "main", 0.9)
    assert answers(load_pipeline("me/vqa", device="cpu", **options)) == new != old
    assert answers(load_pipeline("me/vqa", device="cpu", revision="v1", **options)) == old
    assert answers(load_pipeline("me/vqa@v1", device="cpu", local_files_only=True, **options)) == old


def test_a_revision_that_cannot_be_meant_is_refused(hub, options):
    publish(hub, "main", 0.5)
    for name in (hub.folder / "me/vqa" / COMMITS["main"], "me/vqa@main", "me/vqa", None):
        with pytest.raises(InputError, match=r"v1|revisions|no such model"):
            load_pipeline(name, revision="v1", **options)


@pytest.mark.parametrize("outage", ["closed", "silent", "failing"])
def test_what_is_cached_loads_at_once_when_the_hub_is_down(hub, options, outage, monkeypatch):
    expected = publish(hub, "main", 0.5)
    for name in ("resnet", "bert"):
        AutoModel.from_config(BACKBONES[name]()).save_pretrained(hub.folder / "me" / name / COMMITS["main"])
    tiny_processor().tokenizer.save_pretrained(hub.folder / "me/bert" / COMMITS["main"])

    def load_everything():
        JointEmbeddingForVQA.from_backbones("me/resnet", "me/bert", answers=ANSWERS, hub_options=options)
        VQAProcessor.from_backbones("me/resnet", "me/bert", hub_options=options)
        return answers(load_pipeline("me/vqa", device="cpu", **options))

    load_everything()
    hub.status = 503
    monkeypatch.setattr(downloads, "PATIENCE", 0.1)
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail(f"waits {seconds} s to try again"))
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if outage == "silent":
            port.listen()
        with hub_at(hub.server_port if outage == "failing" else port.getsockname()[1]):
            assert load_everything() == expected


def test_an_unknown_field_is_refused_and_not_saved_with_the_model():
    with pytest.raises(InputError, match="no field token"):
        JointEmbeddingForVQA.from_backbones("me/resnet", "me/bert", answers=ANSWERS, token="hf_secret")
