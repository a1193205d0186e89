"""Language models that may word a report. `rewording` checks all that they write."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from lunglens.reporting.errors import WriterError

BUILT_IN = "built-in"
PAPER_MODEL = "EleutherAI/gpt-neo-1.3B"
KEY_VARIABLE = "LUNGLENS_WRITER_KEY"
MAX_TOKENS = 500

_SERVER_TIMEOUTS = (5, 120)
_INSTRUCTION = (
    "You are a radiologist. Rewrite the facts as plain sentences on one line. "
    "Keep every finding, side, zone and number. Add nothing."
)
# Small models follow an example far better than an instruction.
_EXAMPLES = (
    (
        "This is a frontal chest radiograph. The patient is a woman aged 52 years. "
        "Vital signs: temperature 37.9 °C and SpO2 95%.",
        "This is a frontal chest radiograph of a 52-year-old woman. Her temperature is 37.9 °C and her SpO2 is 95%.",
    ),
    (
        "There is opacity in the left middle zone, in keeping with pneumonia (probability 78%). "
        "It involves 9% of the lungs. Attention is high in the left middle zone. "
        "There is no sign of tuberculosis (probability 6%).",
        "The left middle zone shows opacity consistent with pneumonia, with a probability of 78%. "
        "About 9% of the lungs is involved. Attention is high in the left middle zone. "
        "Tuberculosis is unlikely, with a probability of 6%.",
    ),
)


class Writer(Protocol):
    """Anything that rewords facts. It raises `WriterError` when it cannot."""

    @property
    def name(self) -> str: ...

    def write(self, facts: str) -> str: ...


def _conversation(facts: str) -> list[dict[str, str]]:
    messages = [{"role": "system", "content": _INSTRUCTION}]
    for given, written in _EXAMPLES:
        messages += [{"role": "user", "content": given}, {"role": "assistant", "content": written}]
    return [*messages, {"role": "user", "content": facts}]


def _token_budget(facts: str) -> int:
    """About twice the facts' own length: whatever runs on past that is not a rewording."""
    return min(MAX_TOKENS, 24 + len(facts) // 2)


@dataclass(frozen=True)
class ServerWriter:
    """A server with OpenAI's chat API, such as llama.cpp or Ollama."""

    url: str
    model: str = ""

    @property
    def name(self) -> str:
        # The address may hold a password, and this name is printed on reports.
        return f"{self.model or 'the model'} at {urlsplit(self.url).hostname}"

    def write(self, facts: str) -> str:
        import requests

        key = os.environ.get(KEY_VARIABLE)
        body = {"messages": _conversation(facts), "temperature": 0, "max_tokens": MAX_TOKENS, "seed": 0}
        try:
            with requests.Session() as session:
                # A proxy from the environment, or a redirect, would send the facts to a host that nobody chose.
                session.trust_env = False
                response = session.post(
                    f"{self.url}/chat/completions",
                    json=body | ({"model": self.model} if self.model else {}),
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    timeout=_SERVER_TIMEOUTS,
                    allow_redirects=False,
                    verify=os.environ.get("REQUESTS_CA_BUNDLE") or True,
                )
        except requests.RequestException as error:
            raise WriterError(f"The server did not answer ({type(error).__name__}).") from error
        if response.status_code != 200:
            hint = "" if self.model else " If it needs a model's name, add #NAME to the address."
            raise WriterError(f"The server answered with HTTP {response.status_code}.{hint}")
        try:
            text = response.json()["choices"][0]["message"]["content"]
        except (ValueError, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise WriterError("The server's answer is not a chat completion.")
        # A reasoning model thinks aloud first.
        return text.rpartition("</think>")[2]


class TransformersWriter:
    """A Hugging Face model on this machine. GPT-Neo samples as in PneumoNet; any other model writes greedily."""

    def __init__(self, source: str) -> None:
        import transformers

        self.name = Path(source).name if Path(source).is_dir() else source
        self._lock = threading.Lock()
        transformers.logging.disable_progress_bar()
        try:
            self._seq2seq = bool(
                transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).is_encoder_decoder
            )
            kind = transformers.AutoModelForSeq2SeqLM if self._seq2seq else transformers.AutoModelForCausalLM
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._model: Any = kind.from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, dtype="float32"
            )
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise WriterError(f"The language model {source} cannot be loaded from safetensors: {reason}") from error

    def write(self, facts: str) -> str:
        import torch

        with self._lock, torch.random.fork_rng(devices=[]), torch.inference_mode():
            torch.manual_seed(0)
            try:
                inputs = self._encode(facts)
                start = 0 if self._seq2seq else inputs["input_ids"].shape[1]
                output = self._model.generate(**inputs, max_new_tokens=_token_budget(facts), **self._settings(start))
            except (RuntimeError, ValueError, IndexError) as error:
                raise WriterError(f"The language model failed ({type(error).__name__}).") from error
            return str(self._tokenizer.decode(output[0, start:], skip_special_tokens=True))

    def _encode(self, facts: str) -> Any:
        if self._tokenizer.chat_template:
            # Some models' templates refuse a system turn, and all take the instruction in the first user turn.
            system, first, *rest = _conversation(facts)
            messages = [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
            return self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
        examples = "".join(f"Facts: {given}\nReport: {written}\n\n" for given, written in _EXAMPLES)
        return self._tokenizer(f"{_INSTRUCTION}\n\n{examples}Facts: {facts}\nReport:", return_tensors="pt")

    def _settings(self, start: int) -> dict[str, Any]:
        from transformers import NoRepeatNGramLogitsProcessor

        settings: dict[str, Any] = {"do_sample": False, "pad_token_id": self._tokenizer.eos_token_id}
        if not self._tokenizer.chat_template and not self._seq2seq:
            # A base model goes on to invent the next example, so its line's end is its end.
            line_ends = [self._tokenizer.encode(end, add_special_tokens=False)[-1] for end in ("\n", "\n\n")]
            settings["eos_token_id"] = [self._tokenizer.eos_token_id, *line_ends]
        if self._model.config.model_type == "gpt_neo":
            # The ban on repeated 3-grams leaves the prompt out, or the model could not restate a single fact.
            ban: Any = NoRepeatNGramLogitsProcessor(3)
            settings |= {"do_sample": True, "top_p": 0.9, "top_k": 50}
            settings["logits_processor"] = [lambda tokens, scores: ban(tokens[:, start:], scores)]
        return settings


def get_writer(name: str | Writer | None) -> Writer | None:
    """The writer with this name, or None for the built-in wording.

    A name is `built-in`, `gpt-neo`, a Hugging Face model (`owner/model`) or its folder, or a server's address with
    an optional model after `#`, as in `http://localhost:11434#llama3.2`.
    """
    return _named(name.strip()) if isinstance(name, str) else name


@lru_cache(maxsize=4)
def _named(name: str) -> Writer | None:
    if name.lower() in ("", BUILT_IN, "builtin"):
        return None
    if name.lower() == "gpt-neo":
        return TransformersWriter(PAPER_MODEL)
    if name.lower().startswith(("http://", "https://")):
        return _server(name)
    if Path(name).is_dir() or (name.count("/") == 1 and ":" not in name):
        return TransformersWriter(name)
    raise WriterError(
        f"There is no writer named {name!r}. Choose {BUILT_IN}, gpt-neo, a Hugging Face model (owner/model) or its "
        "folder, or a server's address that starts with http://."
    )


def _server(address: str) -> ServerWriter:
    try:
        parts = urlsplit(address)
        usable = parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise WriterError("The writer's address needs a host and a valid port, as in http://localhost:8080.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return ServerWriter(f"{parts.scheme}://{parts.netloc}{path}", unquote(parts.fragment))
