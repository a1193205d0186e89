"""Fusion of a film and its clinical notes: each is projected to one width, and attention weighs the two."""

from typing import Literal

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from lunglens.training.batches import Batch
from lunglens.training.networks.base import ColourBackbone, Network, dense_layers, missing_weights
from lunglens.training.targets import Task

Mode = Literal["attention", "concatenation", "image", "text"]

_WIDTH = 512
_HIDDEN_NOTES = 0.15


class Fusion(Network):
    """`context` is the notes' projection and a last column that says whether there are notes."""

    inputs = ("image", "tokens", "token_mask")

    def __init__(self, backbone: ColourBackbone, classes: int, text: str, pretrained: bool, mode: Mode) -> None:
        super().__init__()
        logging.disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(text)
            if pretrained:
                self.text = AutoModel.from_pretrained(text, attn_implementation="eager", dtype=torch.float32)
            else:
                self.text = AutoModel.from_config(AutoConfig.from_pretrained(text), attn_implementation="eager")
        except (OSError, ValueError) as error:
            raise missing_weights(text, "network.text") from error
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.backbone, self.mode, self.empty_length = backbone, mode, len(self.tokenizer.encode("").ids)
        self.image_projection = nn.Linear(backbone.width, _WIDTH)
        self.text_projection = nn.Linear(self.text.config.hidden_size, _WIDTH)
        self.image_head, self.text_head = nn.Linear(_WIDTH, classes), nn.Linear(_WIDTH, classes)
        self.attention = nn.Sequential(nn.Linear(_WIDTH, 128), nn.Tanh(), nn.Linear(128, 1))
        self.dense = dense_layers(_WIDTH * (2 if mode == "concatenation" else 1), [256], classes, 0.3)

    def encode(self, batch: Batch) -> Batch:
        picture = batch["image"]
        has_notes = (batch["token_mask"].sum(1, keepdim=True) > self.empty_length).float()
        if self.training and self.mode != "text":
            has_notes = has_notes * (torch.rand_like(has_notes) > _HIDDEN_NOTES)
        if self.mode == "text":
            features = (picture[..., :1, :1] * 0).expand(-1, self.backbone.width, -1, -1)
        else:
            features = self.backbone(picture)
        if self.mode == "image":
            has_notes = has_notes * batch["tokens"][:, :1] * 0
            text = has_notes.expand(-1, _WIDTH)
        else:
            states = self.text(input_ids=batch["tokens"], attention_mask=batch["token_mask"]).last_hidden_state
            text = self.text_projection(states[:, 0]) * has_notes
        image = self.image_projection(features.mean((2, 3)))
        outputs = {
            "features": features,
            "context": torch.cat([text, has_notes], 1),
            "has_notes": has_notes,
            "image_projection": image,
            "text_projection": text,
            "image_logits": self.image_head(image),
            "text_logits": self.text_head(text),
        }
        return outputs | (
            {"modality_weights": self._weights(image, text, has_notes)} if self.mode == "attention" else {}
        )

    def head(self, features: Tensor, context: Tensor) -> Tensor:
        image, text, has_notes = self.image_projection(features.mean((2, 3))), context[:, :-1], context[:, -1:]
        if self.mode == "attention":
            weights = self._weights(image, text, has_notes)
            fused = weights[:, :1] * image + weights[:, 1:] * text
        else:
            fused = torch.cat({"concatenation": [image, text], "image": [image], "text": [text]}[self.mode], 1)
        logits: Tensor = self.dense(fused)
        return logits

    def _weights(self, image: Tensor, text: Tensor, has_notes: Tensor) -> Tensor:
        """A softmax over the two modalities. With no notes, the film has all the weight."""
        share = (self.attention(text) - self.attention(image)).sigmoid() * has_notes
        return torch.cat([1 - share, share], 1)


def build(
    task: Task, size: int, backbone: str, text: str, pretrained: bool = True, mode: Mode = "attention"
) -> Network:
    return Fusion(ColourBackbone(backbone, pretrained, size), len(task.classes), text, pretrained, mode)
