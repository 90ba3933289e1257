"""GPT-2's pair of files: `vocab.json` has each token's id, and `merges.txt` a merge a line."""

import re

from tokwb.errors import TokwbError
from tokwb.formats.json_files import Document
from tokwb.formats.json_writer import added_token, bpe_model, byte_level_step, with_stages

_MARKER = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")
_ROBERTA_TOKENS = {"<s>", "</s>", "<pad>", "<mask>"}


def to_document(ids: dict[str, int], merges_file: bytes) -> Document:
    """The tokenizer.json that GPT-2's tokenizer builds, or RoBERTa's if the tokens are its own.

    The files list no special tokens: those are the markers, such as `<s>`, that no merge makes.
    """
    if any(token.endswith("</w>") for token in ids) or "Ġ" not in ids:
        raise TokwbError(
            "it is not byte-level BPE, and the two files do not say how it cuts text; "
            "give the model's folder or its tokenizer.json"
        )
    merges = _read_merges(merges_file)
    made = {left + right for left, right in merges}
    special = [token for token in ids if _MARKER.fullmatch(token) and token not in made]
    unmade = [token for token in ids.keys() - made - set(special) if len(token) > 1]
    if len(unmade) > max(8, len(ids) // 100):  # a few, as RoBERTa's `madeupword0000`, are usual
        raise TokwbError(
            f"no merge makes {len(unmade):,} of its tokens, so its merges are cut off, or are "
            "another model's"
        )
    is_roberta = _ROBERTA_TOKENS.issubset(special)
    processor = {"type": "RobertaProcessing", "trim_offsets": True, "add_prefix_space": False}
    if is_roberta:
        processor |= {"cls": ["<s>", ids["<s>"]], "sep": ["</s>", ids["</s>"]]}
    return with_stages(
        added_tokens=[
            added_token(token, ids[token]) | {"lstrip": is_roberta and token == "<mask>"}
            for token in special
        ],
        normalizer=None,
        pre_tokenizer=byte_level_step(use_regex=True),
        post_processor=processor if is_roberta else None,
        decoder=byte_level_step(use_regex=True),
        model=bpe_model(ids, merges),
    )


def _read_merges(content: bytes) -> list[list[str]]:
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeError:
        raise TokwbError("its merges are not UTF-8; save them again in that encoding") from None
    merges = []
    for number, line in enumerate(lines, 1):
        if line.strip() and not (number == 1 and line.startswith("#version")):
            merges.append(line.split())
            if len(merges[-1]) != 2:
                raise TokwbError(f"line {number} of its merges is not two tokens")
    return merges
