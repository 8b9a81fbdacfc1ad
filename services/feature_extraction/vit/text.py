"""SigLIP2's text tower: texts to vectors in the space of the image embedding."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from whichnext.services.feature_extraction.vit import samples, siglip
from whichnext.services.feature_extraction.vit.checkpoint import Checkpoint
from whichnext.services.feature_extraction.vit.compiler import Samples, compiled, run
from whichnext.services.feature_extraction.vit.graph import open_session
from whichnext.shared.arrays import Array
from whichnext.shared.errors import Unavailable

Mapper = Callable[[Callable[[Array], Array], Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class TextTower:
    """Nothing stays in memory between calls, since class names change rarely."""

    checkpoint: Checkpoint
    tokenizer: Path
    folder: Path

    def graph(self) -> Path:
        return compiled(siglip.text_tower(self.checkpoint), self.folder, self._samples).folder

    def embed(self, texts: list[str], mapper: Mapper) -> Array:
        """[len(texts), width]."""
        session, (table, tokens) = open_session(self.graph()), self._looked_up(texts)
        return np.stack(mapper(lambda text: run(session, table[text][None]), list(tokens)))

    def _samples(self) -> Samples:
        table, tokens = self._looked_up(samples.CALIBRATION_TEXTS + samples.CHECK_TEXTS)
        inputs, count = [table[text][None] for text in tokens], len(samples.CALIBRATION_TEXTS)
        return Samples(inputs[:count], inputs[count:])

    def _looked_up(self, texts: list[str]) -> tuple[Array, Array]:
        """The rows of the vocabulary that the texts use, and each text as positions among those.

        Lower case and padded to full length, as the model was trained.
        """
        tokenizer = self._tokenizer()
        tokens = np.full((len(texts), siglip.TEXT_TOKENS), tokenizer.pad_id())
        for row, text in zip(tokens, texts, strict=True):
            pieces = [*tokenizer.encode(text.lower())[: siglip.TEXT_TOKENS - 1], tokenizer.eos_id()]
            row[: len(pieces)] = pieces
        used, positions = np.unique(tokens, return_inverse=True)
        return self.checkpoint.tensor(siglip.VOCABULARY, used.tolist()), positions

    def _tokenizer(self) -> SentencePieceProcessor:
        with suppress(RuntimeError):
            tokenizer = SentencePieceProcessor(model_proto=self.tokenizer.read_bytes())
            if tokenizer.vocab_size() == siglip.WORDS:  # a file that is cut between two words still loads
                return tokenizer
        raise Unavailable(f"{self.tokenizer} is damaged or of another model. Replace it with a whole copy.")
