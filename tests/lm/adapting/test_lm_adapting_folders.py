"""`adapt` on whole folders, each a small network in the layout of a published one."""

import json
import os
import stat

import pytest
import torch
import transformers
from published_shapes import SHAPES
from safetensors.torch import load_file, save_file
from toy_networks import PROSE, toy_tokenizer
from transformers import AutoProcessor, AutoTokenizer

import tokwb
from tokwb import TokwbError, TokwbWarning
from tokwb.lm import adapt, finetune

SHAPE = {
    "hidden_size": 8,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
DECODER = SHAPE | {"num_key_value_heads": 2, "head_dim": 4}
VISION = SHAPE | {"image_size": 8, "patch_size": 4}
CHAT = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
MARKERS = ["<|im_start|>", "<|im_end|>"]


def with_last(tokens, vocab=400, **options):
    """A tokenizer whose special tokens come after its pieces, so that shrinking moves them."""
    return tokwb.resize(toy_tokenizer(vocab=vocab, **options), special=tokens).tokenizer


def edit_json(path, remove=(), **settings):
    content = (json.loads(path.read_text()) if path.exists() else {}) | settings
    path.write_text(json.dumps({key: content[key] for key in content if key not in remove}))


def save_tokenizer(folder, tokenizer, **settings):
    tokenizer.save(f"{folder}/")
    edit_json(folder / "tokenizer_config.json", **settings)
    return tokwb.load(f"{folder}/")


def save_network(folder, model_class, **settings):
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**settings)).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(std=0.3)
    model.save_pretrained(folder)
    return model


def save_llama(folder, tokenizer=None, rows=None, **tokenizer_settings):
    tokenizer = tokenizer or toy_tokenizer(bos="<s>", eos="</s>")
    tokenizer = save_tokenizer(folder, tokenizer, **tokenizer_settings)
    ids = {"bos_token_id": tokenizer.bos_id, "eos_token_id": tokenizer.eos_id}
    size = rows or tokenizer.vocab_size
    return save_network(folder, transformers.LlamaForCausalLM, vocab_size=size, **DECODER | ids)


def resized(folder, vocab, text=PROSE):
    return tokwb.resize(f"{folder}/", text, vocab=vocab).tokenizer


def loaded(model, folder):
    copy, report = type(model).from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return copy


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


def test_a_model_is_replaced_only_when_asked_and_an_input_never(old, new):
    save_llama(old)
    shrunk = resized(old, 380)
    adapt(old, new, model=shrunk)
    weights = (new / "model.safetensors").read_bytes()
    with pytest.raises(TokwbError, match="`overwrite=True`"):
        adapt(old, new, model=resized(old, 370))
    for model in (f"{new}/", new / "tokenizer.json"):
        with pytest.raises(TokwbError, match="also an input"):
            adapt(old, new, model=model, overwrite=True)
    assert (new / "model.safetensors").read_bytes() == weights
    (new / "vocab.txt").write_text("stale")
    (new / "notes.txt").write_text("mine")
    adapt(old, new, model=resized(old, 370), overwrite=True)
    assert len(AutoTokenizer.from_pretrained(new)) == 370
    assert files_in(new) - files_in(old) == {"notes.txt"}


@pytest.mark.parametrize("name", ["config.json", "README.md"])
def test_another_projects_file_is_not_replaced(old, new, name):
    save_llama(old)
    (old / "README.md").write_text("a model card")
    new.mkdir()
    (new / name).write_text("mine")
    with pytest.raises(TokwbError, match=name):
        adapt(old, new, model=resized(old, 380))
    assert files_in(new) == {name} and (new / name).read_text() == "mine"


def test_finetune_refuses_before_it_reads_anything(old):
    save_llama(old)
    task = {"task": "classify", "train": "absent.tsv", "test": "absent.tsv", "output": old}
    with pytest.raises(TokwbError, match="`overwrite=True`"):
        finetune("absent", **task)
    with pytest.raises(TokwbError, match="also an input"):
        finetune(old, overwrite=True, **task)


def test_finetune_keeps_another_projects_config(old, new):
    save_llama(old)
    new.mkdir()
    (new / "config.json").write_text('{"port": 80}')
    with pytest.raises(TokwbError, match=r"config\.json"):
        finetune(old, task="classify", train="absent.tsv", test="absent.tsv", output=new)
    assert (new / "config.json").read_text() == '{"port": 80}'


def test_every_file_is_carried_but_code_and_stale_weights_or_vocabularies(old, new):
    save_llama(old)
    usual = files_in(old)
    carried = {"modules.json", "1_Pooling/config.json", "2_Dense/model.safetensors", "LICENSE"}
    carried |= {"docs/notes.md", "colbert_linear.pt"}
    stale = {"pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "train.py", ".git/HEAD"}
    stale |= {"original/consolidated.00.pth", "original/params.json", "merges.txt", "tf_model.h5"}
    stale |= {"vocab.txt.bak"}
    shrunk = resized(old, 380)
    for name in carried | stale:
        (old / name).parent.mkdir(exist_ok=True)
        (old / name).write_text(name)
    edit_json(old / "config.json", auto_map={"AutoModel": "train.Model"}, unknown_to_us=[1, 2])
    umask = os.umask(0o022)
    try:
        adapt(old, new, model=shrunk)
    finally:
        os.umask(umask)
    assert files_in(new) == usual | carried
    assert all((new / name).read_text() == name for name in carried)
    assert {stat.S_IMODE((new / name).stat().st_mode) for name in files_in(new)} == {0o644}
    config = json.loads((new / "config.json").read_text())
    assert config["unknown_to_us"] == [1, 2] and "auto_map" not in config


def save_whisper(folder):
    names = ["endoftext", "startoftranscript", "en", "zh", "translate", "transcribe"]
    names += ["nospeech", "notimestamps", "0.00", "0.02"]
    tokenizer = with_last([f"<|{name}|>" for name in names], byte_level=True, pattern="gpt2")
    roles = dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>")
    save_tokenizer(folder, tokenizer, tokenizer_class="WhisperTokenizer", **roles)
    at = {name: 400 + place for place, name in enumerate(names)}
    ids = {f"{role}_token_id": 400 for role in ("bos", "eos", "pad")}
    ids |= {"decoder_start_token_id": 401, "begin_suppress_tokens": [400]}
    parts = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    shape = {f"{side}_{key}": parts[key] for side in ("encoder", "decoder") for key in parts}
    model_class = transformers.WhisperForConditionalGeneration
    model = save_network(
        folder, model_class, vocab_size=410, d_model=8, max_source_positions=50, **shape | ids
    )
    edit_json(
        folder / "generation_config.json",
        remove=["_from_model_config"],
        is_multilingual=True,
        lang_to_id={"<|en|>": at["en"], "<|zh|>": at["zh"]},
        task_to_id={task: at[task] for task in ("translate", "transcribe")},
        forced_decoder_ids=[[1, None], [2, at["transcribe"]]],
        no_timestamps_token_id=at["notimestamps"],
        suppress_tokens=list(range(400)),
    )
    transformers.WhisperFeatureExtractor(chunk_length=1).save_pretrained(folder)
    return model


@pytest.mark.parametrize("form", ["shrunk/", "shrunk.json"])
def test_a_shrunk_whisper_keeps_its_languages_tasks_and_processor(old, new, tmp_path, form):
    model = save_whisper(old)
    tokwb.convert(resized(old, 380), f"{tmp_path}/{form}")
    adapt(old, new, model=f"{tmp_path}/{form}")
    results = []
    for folder in (old, new):
        processor = AutoProcessor.from_pretrained(folder)
        assert isinstance(processor.tokenizer, transformers.WhisperTokenizer)
        sound = processor.feature_extractor([0.1] * 800, sampling_rate=16000, return_tensors="pt")
        # One call, as random timestamps could have it read the same sound again for ever.
        done = loaded(model, folder).generate(
            **sound,
            force_unique_generate_call=True,
            language="zh",
            task="translate",
            max_new_tokens=3,
            return_dict_in_generate=True,
        )
        results.append(processor.tokenizer.convert_ids_to_tokens(done.sequences[0]))
    assert results[0] == results[1] and results[1][1:3] == ["<|zh|>", "<|translate|>"]
    settings = json.loads((new / "generation_config.json").read_text())
    assert settings["forced_decoder_ids"] == [[1, None], [2, 375]]
    assert settings["suppress_tokens"] == list(range(370))


def test_a_grown_whisper_is_refused_for_its_timestamps(old, new, scripts):
    save_whisper(old)
    with pytest.raises(TokwbError, match=r"as timestamps.*train --like"):
        adapt(old, new, model=resized(old, 430, scripts))
    assert not new.exists()


def test_llava_sees_an_image_where_its_token_now_is(old, new):
    save_tokenizer(old, with_last(["<image>"]))
    before = save_network(
        old,
        transformers.LlavaForConditionalGeneration,
        text_config=DECODER | {"model_type": "llama", "vocab_size": 401},
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=400,
    )
    shrunk = resized(old, 380)
    adapt(old, new, model=shrunk)
    image, states = torch.randn(1, 3, 8, 8), []
    for model, tokenizer in ((before, tokwb.load(f"{old}/")), (loaded(before, new), shrunk)):
        ids = torch.tensor([list(map(tokenizer.id_of, ["<image>"] * 4 + ["e"]))])
        states.append(model.model(ids, pixel_values=image).last_hidden_state)
    torch.testing.assert_close(*states)


def test_the_ids_of_gemma_3_and_of_biased_and_banned_words_follow(old, new):
    source = save_tokenizer(old, with_last(["<boi>", "<eoi>", "<image>", "<audio>", "<video>"]))
    before = save_network(
        old,
        transformers.Gemma3ForConditionalGeneration,
        text_config=DECODER | {"vocab_size": 405},
        vision_config=VISION,
        mm_tokens_per_image=4,
        boi_token_index=400,
        eoi_token_index=401,
        image_token_index=402,
    )
    edit_json(old / "config.json", audio_token_id=403, video_token_index=404)
    shrunk = resized(old, 380)
    gone = next(i for i in range(399, 0, -1) if shrunk.id_of(source.piece(i)) is None)
    edit_json(old / "generation_config.json", sequence_bias=[[[400], -2.5]], bad_words_ids=[[gone]])
    adapt(old, new, model=shrunk)
    after = loaded(before, new)
    keys = ["boi_token_index", "eoi_token_index", "image_token_index", "audio_token_id"]
    ids = [getattr(after.config, key) for key in [*keys, "video_token_index"]]
    assert ids == list(range(375, 380))
    assert after.generation_config.sequence_bias == [[[375], -2.5]]
    [banned] = after.generation_config.bad_words_ids
    assert b"".join(map(shrunk.piece_bytes, banned)) == source.piece_bytes(gone)


def test_sizes_and_ids_left_to_their_defaults_are_written(old, new):
    tokenizer = with_last(["<pad>", "<s>", "</s>"])
    save_tokenizer(old, tokenizer)
    before = save_network(old, transformers.LlamaForCausalLM, **DECODER)
    edit_json(old / "config.json", remove=["vocab_size", "bos_token_id"])
    shuffled = tokwb.resize(toy_tokenizer(bos="<s>", eos="</s>"), special=["<pad>"]).tokenizer
    adapt(old, new, model=shuffled)
    config = loaded(before, new).config
    assert (config.vocab_size, shuffled.piece(config.bos_token_id)) == (512, tokenizer.piece(1))
    adapt(old, new, model=resized(old, 380), overwrite=True)
    assert loaded(before, new).config.vocab_size == 384


def test_gemma_4s_table_for_each_layer_is_resized_too(old, new):
    save_tokenizer(old, toy_tokenizer())
    sizes = {"vocab_size": 400, "vocab_size_per_layer_input": 400, "hidden_size_per_layer_input": 4}
    before = save_network(old, transformers.Gemma4ForCausalLM, **DECODER | sizes)
    adapt(old, new, model=resized(old, 380))
    assert loaded(before, new).model.embed_tokens_per_layer.num_embeddings == 380


def save_clip(folder, model_class):
    tokenizer = with_last(["<|startoftext|>", "<|endoftext|>"])
    ends = {"bos_token": "<|startoftext|>", "eos_token": "<|endoftext|>"}
    save_tokenizer(folder, tokenizer, **ends)
    AutoTokenizer.from_pretrained(folder, add_bos_token=True, add_eos_token=True).save_pretrained(
        folder
    )
    text = SHAPE | {"vocab_size": 402, "bos_token_id": 0, "eos_token_id": 2}
    return save_network(folder, model_class, text_config=text, vision_config=VISION)


def test_a_grown_clip_still_pools_at_the_end_of_the_text(old, new, scripts):
    before = save_clip(old, transformers.CLIPModel)
    adapt(old, new, model=resized(old, 430, scripts))
    pooled = loaded(before, new).text_model(torch.tensor([[400, 429, 300, 401]]))
    torch.testing.assert_close(pooled.pooler_output, pooled.last_hidden_state[:, -1])


def test_a_network_that_can_only_pool_at_the_highest_id_cannot_grow(old, new, scripts):
    save_clip(old, transformers.OwlViTModel)
    with pytest.raises(TokwbError, match="order of its ids"):
        adapt(old, new, model=resized(old, 430, scripts))
    assert not new.exists()
    assert adapt(old, new, model=resized(old, 380)).kept == 380


def test_an_added_token_without_a_row_gains_one(old, new):
    before = save_llama(old, with_last(["<image_soft_token>"]), rows=400)
    done = adapt(old, new, model=resized(old, 380))
    assert (done.kept, done.added, loaded(before, new).config.vocab_size) == (379, 1, 380)


def test_a_network_beside_another_tokenizer_is_refused(old, new):
    save_llama(old, rows=390)
    with pytest.raises(TokwbError, match="tokenizer that it was trained on"):
        adapt(old, new, model=resized(old, 380))


@pytest.mark.parametrize(("vocab", "rows"), [(370, 384), (410, 448), (460, 512)])
def test_a_padded_table_stays_padded_and_buffers_are_no_parameters(old, new, scripts, vocab, rows):
    save_tokenizer(old, toy_tokenizer())
    before = save_network(old, transformers.GPTNeoXForCausalLM, vocab_size=448, **SHAPE)
    tensors = load_file(old / "model.safetensors")
    mask = {"gpt_neox.layers.0.attention.bias": torch.ones(1, 1, 64, 64, dtype=torch.bool)}
    save_file({key: t.clone() for key, t in tensors.items()} | mask, old / "model.safetensors")
    done = adapt(old, new, model=resized(old, vocab, [PROSE, scripts]))
    after = type(before).from_pretrained(new)
    assert (after.config.vocab_size, done.kept + done.added) == (rows, vocab)
    assert done.parameters_before == before.num_parameters()
    assert done.parameters == after.num_parameters()
    padding = [model.get_output_embeddings().weight for model in (before, after)]
    assert torch.equal(padding[0][400:410], padding[1][vocab : vocab + 10])


def test_generation_stops_at_the_new_tokenizers_eos(old, new, tmp_path):
    before = save_llama(old, with_last(["<|endoftext|>"]), eos_token="<|endoftext|>")
    (old / "generation_config.json").unlink()
    chat = with_last(["<|endoftext|>", *MARKERS], vocab=380)
    chat = save_tokenizer(tmp_path / "chat", chat, eos_token="<|im_end|>", chat_template=CHAT)
    adapt(old, new, model=chat)
    after = loaded(before, new)
    assert after.generation_config.eos_token_id == [382, 380]
    assert torch.equal(after.lm_head.weight[382], before.lm_head.weight[400])
    said = after.generate(torch.tensor([[300]]), max_new_tokens=5, sequence_bias=[[[382], 99.0]])
    assert said.tolist() == [[300, 382]]


@pytest.mark.parametrize("has_markers", [True, False])
def test_a_chat_network_keeps_its_template_and_settings(old, new, has_markers):
    settings = {"model_max_length": 77, "padding_side": "left", "eos_token": "<|im_end|>"}
    save_llama(old, with_last(MARKERS), chat_template=CHAT, **settings)
    other = toy_tokenizer("unigram", 380)
    other = tokwb.resize(other, special=MARKERS[::-1]).tokenizer if has_markers else other
    adapt(old, new, model=other)
    tokenizer = AutoTokenizer.from_pretrained(new)
    assert {key: getattr(tokenizer, key) for key in settings} == settings
    ids = tokenizer.apply_chat_template([{"role": "user", "content": "the"}])["input_ids"]
    assert tokenizer.convert_ids_to_tokens([ids[0], ids[-1]]) == MARKERS and max(ids) == 381


@pytest.mark.parametrize(
    "output", [[], ["-o", "prose.bpe-380.tokwb.json"]], ids=["default", "ours"]
)
def test_a_network_keeps_its_bos_through_resizing_and_adapting(run, old, new, tmp_path, output):
    save_llama(old, toy_tokenizer(bos="<s>", eos="</s>", add_bos=True))
    run("resize", "-m", old, "--vocab", 380, PROSE, *output)
    adapt(old, new, model=tmp_path / (output[-1] if output else "prose.bpe-380"))
    tokenizer = AutoTokenizer.from_pretrained(new)
    assert tokenizer.convert_ids_to_tokens(tokenizer("the").input_ids) == ["<s>", " the"]


def test_a_classifier_frames_its_texts_as_it_was_trained_to(old, new):
    words = tokwb.train(PROSE, algo="wordpiece", vocab=300)
    save_tokenizer(old, words)
    model_class = transformers.BertForSequenceClassification
    before = save_network(old, model_class, vocab_size=words.vocab_size, **SHAPE)
    adapt(old, new, model=toy_tokenizer())
    tokenizers = [AutoTokenizer.from_pretrained(folder) for folder in (old, new)]
    pairs = [tokenizer("the", "the", return_tensors="pt") for tokenizer in tokenizers]
    assert pairs[1]["token_type_ids"].tolist() == [[0, 0, 0, 1, 1]]
    torch.testing.assert_close(loaded(before, new)(**pairs[1]).logits, before(**pairs[0]).logits)


def test_an_encoder_decoder_generates_as_before(old, new):
    ends = {"pad_token": "<pad>", "eos_token": "</s>"}
    save_tokenizer(old, with_last(list(ends.values())), **ends)
    shape = {"d_model": 8, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    ids = {"pad_token_id": 400, "decoder_start_token_id": 400, "eos_token_id": 401}
    model_class = transformers.T5ForConditionalGeneration
    before = save_network(old, model_class, vocab_size=402, **shape | ids)
    edit_json(old / "generation_config.json", suppress_tokens=list(range(300, 400)))
    adapt(old, new, model=resized(old, 380))
    said = []
    for folder in (old, new):
        tokenizer = AutoTokenizer.from_pretrained(folder)
        inputs = tokenizer("the", return_tensors="pt")
        ids = loaded(before, folder).generate(**inputs, max_new_tokens=4)[0]
        said.append(tokenizer.convert_ids_to_tokens(ids))
    assert said[0] == said[1]


def test_a_network_takes_t5s_tokenizer_and_gains_no_end_to_its_prompts(old, new, tmp_path):
    before = save_llama(old)
    pieces = json.loads(SHAPES["t5"](PROSE.read_text("utf-8").splitlines()).to_str())["model"]
    reserved = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
    t5 = transformers.T5Tokenizer([*reserved, *map(tuple, pieces["vocab"][2:])], extra_ids=2)
    t5.save_pretrained(tmp_path / "t5")
    adapt(old, new, model=tmp_path / "t5")
    tokenizer, after = AutoTokenizer.from_pretrained(new), loaded(before, new)
    assert tokenizer("the old bridge").input_ids == t5("the old bridge").input_ids[:-1]
    assert (after.config.vocab_size, after.config.eos_token_id) == (len(tokenizer), t5.eos_token_id)


def test_special_tokens_that_no_setting_uses_are_dropped_with_a_warning(old, new):
    save_llama(old, with_last(["<extra_id_0>"]))
    with pytest.warns(TokwbWarning, match="<extra_id_0>"):
        assert adapt(old, new, model=toy_tokenizer()).dropped == 1


def test_qwen2_takes_only_a_tokenizer_that_its_class_can_run(old, new, scripts):
    own = toy_tokenizer(byte_level=True, pattern="qwen", eos="<|endoftext|>")
    own.save(f"{old}/")
    before = save_network(old, transformers.Qwen2ForCausalLM, vocab_size=400, **DECODER)
    with pytest.raises(TokwbError, match=r"as Qwen2Tokenizer.*train --like") as refusal:
        adapt(old, new, model=toy_tokenizer("unigram", 380))
    assert ".part" not in str(refusal.value) and not new.exists()
    adapt(old, new, model=tokwb.train(scripts, like=f"{old}/", vocab=300))
    assert loaded(before, new).config.vocab_size == len(AutoTokenizer.from_pretrained(new)) == 300
