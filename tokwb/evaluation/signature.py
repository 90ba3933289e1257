"""Signatures: two results with the same signature were measured in the same way."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

from tokwb.tokenizer.protocol import Tokenizer
from tokwb.version import __version__

# Another library's normaliser and word rule are not in our Vocabulary, so they are tried instead.
_PROBE = " The  Caf\u00e9's e\u0301\t\ufb01n x\u00b2, 12345 \u65e5\u672c\u8a9e!\n"


class Checksum:
    """Of content, so that neither a file's name nor its line ends or compression matter."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._hash = hashlib.sha256()
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.add_bytes(text.encode())

    def add_bytes(self, content: bytes) -> None:
        self._hash.update(b"%d:%b" % (len(content), content))

    def __str__(self) -> str:
        return self._hash.hexdigest()[:8]


def model_checksum(tokenizer: Tokenizer) -> str:
    vocabulary = tokenizer.vocabulary
    checksum = Checksum([vocabulary.algo, repr(vocabulary.rules), " ".join(vocabulary.kinds)])
    checksum.add([repr(vocabulary.pieces), repr(tokenizer.encode(_PROBE))])
    checksum.add_bytes(np.array(vocabulary.scores, "<f8").tobytes())
    checksum.add_bytes(np.array(vocabulary.merges, "<i8").tobytes())
    return str(checksum)


def sign(parts: Mapping[str, object]) -> str:
    return "|".join(f"{key}:{value}" for key, value in {"tokwb": __version__, **parts}.items())
