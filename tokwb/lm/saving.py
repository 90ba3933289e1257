"""Writing a network's folder, and the special tokens that its copy of the tokenizer gains."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from tokenizers import AddedToken
from tokenizers.processors import TemplateProcessing
from transformers import PreTrainedTokenizerFast

from tokwb.errors import TokwbError
from tokwb.formats.conversion import convert
from tokwb.formats.huggingface.settings import SETTINGS_FILES, TEMPLATE_FOLDER, settings_files_in
from tokwb.formats.table import vocabulary_files
from tokwb.lm.networks import open_tokenizer, transformers_errors, weight_files
from tokwb.runtime.files import StrPath, check_output, write_folder
from tokwb.tokenizer.protocol import Tokenizer

_NETWORK_FILES = (
    *("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    *("pytorch_model*.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack"),
    *("config.json", "generation_config.json", "adapter_config.json", "*processor_config.json"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
    *vocabulary_files(),
    *SETTINGS_FILES,
    f"{TEMPLATE_FOLDER}/*.jinja",
)
"""Files that would be taken for the new network's if an earlier one left them."""
_CODE_OR_HIDDEN = re.compile(r"\..*|__pycache__|.*\.(py|ipynb|sh)")
_TIED_TO_OLD_IDS = re.compile(
    r"((pytorch_|tf_|flax_|rust_)?model|weights|consolidated|checkpoint|optimizer|scheduler"
    r"|training_args)\b.*\.(safetensors|bin|pt)(\.index.*\.json)?"
    r"|.*\.(pth|ckpt|h5|msgpack|ot|onnx|onnx_data|gguf|tflite|mlmodel|mlpackage|nemo|spm|tiktoken)"
    r"|.*\.model(\.v\d+)?|(.*\.)?(tokwb|id-map|old-ids)\.json|bpe\.codes|openvino.*|.*\.bak"
)
"""Weights in any form, the state of their training, and vocabularies."""
_EMBEDDING_MODULE = re.compile(r"\d+_\w+")
"""A folder of sentence-transformers, such as 2_Dense. Its weights are its own."""
_STAND_INS = {"bos": ("eos",), "cls": ("bos",), "sep": ("eos",)}
_USUAL_SPELLINGS = {
    "bos": ("<s>", "<|endoftext|>"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
    "pad": ("[PAD]", "<pad>"),
    "mask": ("[MASK]", "<mask>"),
}


class Roles:
    """The special token for each role that a network needs: the tokenizer's own, or a new one."""

    def __init__(self, tokenizer: Tokenizer, wanted: Mapping[str, str]) -> None:
        self.vocab_size = tokenizer.vocab_size
        self.ids: dict[str, int] = {}
        self.tokens: dict[str, str] = {}
        for role, token in wanted.items():
            if (id_ := self._own_id(tokenizer, role, token)) is None:
                id_, self.vocab_size = self.vocab_size, self.vocab_size + 1
                while tokenizer.id_of(token) is not None:  # it is a piece of ordinary text
                    token = f"<{token}>"
            self.ids[role] = id_
            self.tokens[role] = tokenizer.piece(id_) if id_ < tokenizer.vocab_size else token

    def _own_id(self, tokenizer: Tokenizer, role: str, token: str) -> int | None:
        roles, special = tokenizer.vocabulary.roles, tokenizer.special_tokens
        candidates = [
            roles.get(role),
            *map(special.get, (token, *_USUAL_SPELLINGS.get(role, ()))),
            *map(roles.get, _STAND_INS.get(role, ())),
        ]
        return next((id_ for id_ in candidates if id_ not in (None, *self.ids.values())), None)


def write_tokenizer(tokenizer: Tokenizer, folder: str, roles: Roles | None = None) -> None:
    """Write the files that `AutoTokenizer` reads, with a token for each of `roles`."""
    convert(tokenizer, os.path.join(folder, ""))
    if roles is None:
        return
    with transformers_errors(f"cannot add special tokens to {tokenizer.name}"):
        copy = open_tokenizer(folder)
        is_known = [getattr(copy, f"{role}_token") == token for role, token in roles.tokens.items()]
        is_causal = "bos" in roles.ids
        if all(is_known) and is_causal:
            return
        for role, token in roles.tokens.items():
            copy.add_special_tokens({f"{role}_token": token})
            if (given := copy.convert_tokens_to_ids(token)) != roles.ids[role]:
                raise ValueError(f"transformers gave {token} the id {given}, not {roles.ids[role]}")
        (copy if is_causal else _with_markers(copy, roles)).save_pretrained(folder)


def _with_markers(tokenizer: Any, roles: Roles) -> Any:
    """Copy a tokenizer, with the markers that training had around a text.

    An encoder's are `[CLS] first [SEP] second [SEP]`, and a translator has none.
    """
    backend, start = tokenizer.backend_tokenizer, "cls" if "cls" in roles.ids else "sep"
    backend.post_processor = TemplateProcessing(single="$A", pair="$A $B")
    if "sep" in roles.ids:
        first, sep = roles.tokens[start], roles.tokens["sep"]
        backend.post_processor = TemplateProcessing(
            single=[first, "$A", sep],
            pair=[first, "$A", sep, "$B:1", f"{sep}:1"],
            special_tokens=[(first, roles.ids[start]), (sep, roles.ids["sep"])],
        )
    named = dict(tokenizer.special_tokens_map)
    if "mask" in roles.ids:
        # A mask stands for a piece with its space. Matching it after the normaliser keeps that
        # from adding a second space to the text that follows.
        named["mask_token"] = AddedToken(
            roles.tokens["mask"], lstrip=True, normalized=True, special=True
        )
        backend.add_special_tokens([named["mask_token"]])
    inputs = ["input_ids", *["token_type_ids"] * ("cls" in roles.ids), "attention_mask"]
    # A tokenizer's own class would put its own markers back.
    return PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=inputs, **named)


def write_weights(model: Any, folder: str) -> None:
    with transformers_errors(f"cannot write {folder}"):
        model.save_pretrained(folder)


def check_network_output(
    output: StrPath, inputs: Sequence[object], *, overwrite: bool, also_written: Iterable[str] = ()
) -> None:
    """Refuse, before any work is done, a folder where writing a network would lose a file.

    Those of `inputs` that are paths are never replaced, and other files only with `overwrite`.
    `also_written` names what the caller will write besides a network's usual files.
    """
    check_output(output, inputs, folder=True)
    patterns = [*_NETWORK_FILES, *map(glob.escape, also_written)]
    at_risk = sorted({name for one in patterns for name in glob.glob(one, root_dir=output)})
    for name in at_risk:
        check_output(os.path.join(output, name), inputs)
    if at_risk and not overwrite:
        listed = ", ".join(at_risk[:3]) + (", ..." if at_risk[3:] else "")
        raise TokwbError(
            f"{output} already holds files that the new network would replace ({listed}); "
            "choose another output, or give `overwrite=True`"
        )


def draft_folder(output: StrPath) -> AbstractContextManager[str]:
    """A folder to write a network in. Once all is there, it replaces the network in `output`."""
    return write_folder(output, stale=_NETWORK_FILES)


def carried_files(name: str, source: str) -> list[str]:
    """The paths inside `source` of all files but code, weights, vocabularies and their settings.

    A subfolder with weights or a vocabulary, such as onnx/, is another form of the model, and is
    left out whole.
    """
    vocabularies, carried = set(vocabulary_files()), []
    for folder, subfolders, files in os.walk(source, followlinks=True):
        subfolders[:] = [sub for sub in subfolders if not _CODE_OR_HIDDEN.fullmatch(sub)]
        inner = os.path.relpath(folder, source)
        stale = {*filter(_TIED_TO_OLD_IDS.fullmatch, files), *vocabularies.intersection(files)}
        if _EMBEDDING_MODULE.fullmatch(inner.split(os.sep)[0]):
            if vocabularies.intersection(files):
                raise TokwbError(
                    f"the module {inner} of {name} has a vocabulary of its own, which would no "
                    "longer fit; choose a network that has one tokenizer"
                )
            stale = set()
        elif stale and inner != os.curdir:
            subfolders.clear()
            continue
        kept = [file for file in files if file not in stale and not _CODE_OR_HIDDEN.fullmatch(file)]
        carried += [os.path.normpath(os.path.join(inner, file)) for file in kept]
    rewritten = {*settings_files_in(source), *weight_files(name, source)}
    return sorted(set(carried) - rewritten)


def copy_files(paths: list[str], source: str, draft: str) -> None:
    """Copy the content of each, since a file in the hub's cache is a link."""
    for path in paths:
        os.makedirs(os.path.dirname(target := os.path.join(draft, path)), exist_ok=True)
        shutil.copyfile(os.path.join(source, path), target)
