"""SigLIP2's text tower: texts to vectors in the space of the image embedding."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from whichnext.services.feature_extraction.vit import samples, siglip
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.compiler import Samples, compiled, run
from whichnext.services.feature_extraction.vit.graph import open_session
from whichnext.shared.arrays import Array

Mapper = Callable[[Callable[[list[int]], Array], Sequence[list[int]]], list[Array]]


def embed_texts(file: Checkpoint, tokenizer: Path, folder: Path, texts: list[str], mapper: Mapper) -> Array:
    """[len(texts), width]. Nothing stays in memory afterwards, since class names change rarely."""
    fixed = len(samples.CALIBRATION_TEXTS), len(samples.CALIBRATION_TEXTS) + len(samples.CHECK_TEXTS)
    tokens = _tokenize(tokenizer, samples.CALIBRATION_TEXTS + samples.CHECK_TEXTS + texts)
    used = sorted({token for text in tokens for token in text})
    table = file.tensor(siglip.VOCABULARY, used)

    def words(text: list[int]) -> Array:
        return table[np.searchsorted(used, text)][None]

    def calibration() -> Samples:
        return Samples([*map(words, tokens[: fixed[0]])], [*map(words, tokens[fixed[0] : fixed[1]])])

    session = open_session(compiled(siglip.text_tower(file), folder, calibration).folder)
    return np.stack(mapper(lambda text: run(session, words(text)), tokens[fixed[1] :]))


def _tokenize(path: Path, texts: list[str]) -> list[list[int]]:
    """Lower case and padded to full length, as the model was trained."""
    tokenizer = SentencePieceProcessor(model_proto=path.read_bytes())
    pieces = [tokenizer.encode(text.lower())[: siglip.TEXT_TOKENS - 1] for text in texts]
    padding = [tokenizer.pad_id()] * siglip.TEXT_TOKENS
    return [[*text, tokenizer.eos_id(), *padding][: siglip.TEXT_TOKENS] for text in pieces]
