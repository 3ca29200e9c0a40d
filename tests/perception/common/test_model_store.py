import hashlib
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, file_download

from perception.common.errors import InputError
from perception.common.model_store import WEIGHTS_VARIABLE, ModelFile, _download_file

CONTENT = bytes(range(256)) * 64
MODEL = ModelFile("model.onnx", "maker/model", "a" * 40, hashlib.sha256(CONTENT).hexdigest())


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.body` with `server.status`, and always announces the length of CONTENT."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.send_header("ETag", f'"{MODEL.sha256}"')
        self.send_header("X-Repo-Commit", MODEL.revision)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Return a loopback server in place of the hub, whose client caches in `tmp_path`."""
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.status, server.body, server.paths = 200, CONTENT, []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(time, "sleep", lambda duration_s: None)  # between the client's retries
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(WEIGHTS_VARIABLE, raising=False)
        _download_file.cache_clear()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def list_downloads(directory):
    return [*directory.glob("*/blobs/*"), *directory.glob("*/snapshots/*/*")]


def test_downloads_pinned_revision_once(hub):
    assert MODEL.locate().read_bytes() == CONTENT
    assert f"/maker/model/resolve/{MODEL.revision}/model.onnx" in hub.paths
    hub.paths.clear()
    _download_file.cache_clear()
    assert MODEL.locate().read_bytes() == CONTENT
    assert not hub.paths


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (403, CONTENT, "HTTP status 403"),
        (404, CONTENT, "HTTP status 404"),
        (200, CONTENT[:1000], "closed connection"),
        (200, CONTENT[::-1], "SHA-256"),
    ],
    ids=["refused", "missing", "truncated", "altered"],
)
def test_failed_download_gives_one_line_leaves_no_file_and_can_be_repeated(
    hub, tmp_path, caplog, status, body, cause
):
    hub.status, hub.body = status, body
    with pytest.raises(InputError, match=f"maker/model .*{cause}.*set {WEIGHTS_VARIABLE}") as raised:
        MODEL.locate()
    assert "\n" not in str(raised.value)
    assert not caplog.records
    assert not list_downloads(tmp_path)
    hub.status, hub.body = 200, CONTENT
    assert MODEL.locate().read_bytes() == CONTENT


def test_keyboard_interrupt_leaves_no_file(hub, tmp_path, monkeypatch):
    def write_and_interrupt(url, file, **options):
        file.write(CONTENT[:1000])
        raise KeyboardInterrupt

    monkeypatch.setattr(file_download, "http_get", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        MODEL.locate()
    assert not list_downloads(tmp_path)


def test_directory_precedes_environment_and_neither_uses_hub(hub, tmp_path, monkeypatch):
    for name in ("option", "environment"):
        (tmp_path / name).mkdir()
        (tmp_path / name / MODEL.name).touch()
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path / "environment"))
    assert MODEL.locate(str(tmp_path / "option")).parent.name == "option"
    assert MODEL.locate().parent.name == "environment"
    with pytest.raises(InputError, match=r"model\.onnx does not exist"):
        MODEL.locate(str(tmp_path))
    assert not hub.paths


def test_file_without_repository_requires_directory(hub):
    with pytest.raises(InputError, match=f"set {WEIGHTS_VARIABLE} to the directory"):
        ModelFile("model.dat").locate()


def test_missing_extra_error_contains_install_command(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r'pip install "\.\[hub\]"'):
        MODEL.locate()


def test_override_keeps_only_pins_that_still_apply():
    assert MODEL.override(None, None, None) == MODEL.override(MODEL.name, MODEL.repository, None) == MODEL
    assert MODEL.override("int8.onnx", None, None) == replace(MODEL, name="int8.onnx", sha256=None)
    assert MODEL.override(None, None, "v2") == replace(MODEL, revision="v2", sha256=None)
    assert MODEL.override(None, "other/model", None) == ModelFile(MODEL.name, "other/model")
