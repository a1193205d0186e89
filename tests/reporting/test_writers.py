import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.report_cases import case
from lunglens.reporting import Chat, FactCheck, WriterError, get_writer, report

TRUE = "Tuberculosis is unlikely, with a probability of 4%."


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            made.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(made.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(made.body)

        def log_message(self, *arguments):
            pass

    made = HTTPServer(("127.0.0.1", 0), Handler)
    made.requests, made.status, made.url = [], 200, f"http://127.0.0.1:{made.server_port}"
    made.body = json.dumps({"choices": [{"message": {"content": TRUE}}]}).encode()
    threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
    yield made
    made.shutdown()
    made.server_close()


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/chat/completions"])
def test_a_server_is_called_at_any_spelling_of_its_address(server, path, monkeypatch):
    monkeypatch.setenv("LUNGLENS_WRITER_KEY", "secret")
    written = report(case("pneumonia"), f"{server.url}{path}#llama3.2:1b")
    called, authorization, body = server.requests[0]
    assert (called, authorization, body["model"]) == ("/v1/chat/completions", "Bearer secret", "llama3.2:1b")
    assert TRUE in written.section("findings")
    assert written.author.startswith("llama3.2:1b at 127.0.0.1 (1 of its")


def test_neither_a_proxy_nor_a_password_goes_where_it_should_not(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    written = report(case("pneumonia"), server.url.replace("//", "//ann:secret@"))
    # A request sent through a proxy names the whole address.
    assert {path for path, *_ in server.requests} == {"/v1/chat/completions"}
    assert "secret" not in written.text


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (500, b"", "HTTP 500"),
        (307, b"", "HTTP 307"),
        (200, b"<html>", "not a chat completion"),
        (200, b'{"choices": [{"message": {"content": null}}]}', "not a chat completion"),
    ],
)
def test_a_failing_server_leaves_the_built_in_text_and_the_report_says_so(server, status, body, words):
    server.status, server.body = status, body
    written = report(case("pneumonia"), server.url)
    assert len(server.requests) == 1
    assert written.sections == report(case("pneumonia")).sections
    assert words in written.writer_error
    assert words in written.text
    assert "failed" in Chat(case("pneumonia"), server.url).ask("Where is it?").author


def test_chat_through_a_server_passes_the_same_check(server):
    chat = Chat(case("pneumonia"), server.url)
    assert chat.ask("Is there TB?").text.startswith(TRUE)
    server.body = json.dumps({"choices": [{"message": {"content": "It is in the left lung."}}]}).encode()
    assert chat.ask("Where is the pneumonia?").text == Chat(case("pneumonia")).ask("Where is the pneumonia?").text


@pytest.mark.parametrize("name", [None, "", "built-in", " Built-In "])
def test_the_default_writer_is_no_model(name):
    assert get_writer(name) is None


@pytest.mark.parametrize("name", ["gptneo", "localhost:8080/v1", "http://", "http://127.0.0.1:port"])
def test_a_wrong_name_says_what_is_right(name):
    with pytest.raises(WriterError, match="http://"):
        get_writer(name)


def test_a_folder_that_is_no_model_is_an_error(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(WriterError, match="cannot be loaded"):
        get_writer(str(tmp_path))


def test_a_real_language_model_words_an_answer():
    pytest.importorskip("transformers")
    try:
        writer = get_writer("HuggingFaceTB/SmolLM2-135M-Instruct")
    except WriterError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip("HuggingFaceTB/SmolLM2-135M-Instruct cannot be downloaded")
    draft = writer.write("There is opacity in the right lower zone, in keeping with pneumonia (probability 91%).")
    first = draft.split(". ")[0]
    assert FactCheck(case("pneumonia"))(first).passed
    assert not FactCheck(case("child"))(first).passed
