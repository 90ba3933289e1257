"""The table of architectures, and the hyperparameters of each."""

from dataclasses import fields, replace
from importlib import import_module

import pytest
import transformers
from toy_networks import PROSE, TOY, toy_run, toy_tokenizer

from tokwb import TokwbError, lm
from tokwb.lm import loop, training
from tokwb.lm.models.objective import Pretraining, Recipe
from tokwb.lm.models.sizes import SIZES
from tokwb.lm.models.table import ARCHITECTURES, resolve

pytestmark = pytest.mark.filterwarnings("ignore:the text makes only")


def variants(record):
    """A copy of the record for each field, with that field changed."""
    for field in fields(record):
        value = getattr(record, field.name)
        yield replace(record, **{field.name: value * 2 if value else 1})


@pytest.mark.parametrize("entry", ARCHITECTURES.values(), ids=list(ARCHITECTURES))
def test_every_name_in_the_table_resolves(entry):
    objective, recipe = resolve(entry.objective), resolve(entry.recipe)
    assert issubclass(objective, Pretraining)
    assert all(isinstance(recipe.for_size(name), Recipe) for name in SIZES)
    assert recipe.BY_SIZE.keys() <= SIZES.keys()
    if entry.own_model_type:
        assert entry.own_model_type in transformers.CONFIG_MAPPING


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_hyperparameter_counts_in_the_signature(arch, monkeypatch):
    run = toy_run(arch=arch)
    settings = [run.settings(), *(replace(run, size=size).settings() for size in variants(TOY))]
    for recipe in list(variants(run.recipe())):
        monkeypatch.setattr(training.Run, "recipe", lambda _, recipe=recipe: recipe)
        settings.append(run.settings())
    assert len(set(map(repr, settings))) == len(settings) > 20


@pytest.mark.parametrize("continued", [False, True])
def test_a_checkpoint_of_another_recipe_is_not_resumed(tmp_path, monkeypatch, continued):
    def interrupt(stage, done, total):
        if stage == "Training" and done > loop.LOG_INTERVAL:
            raise KeyboardInterrupt

    settings, start = {"size": TOY, "train_bytes": 5000, "threads": 1}, {"model": toy_tokenizer()}
    if continued:
        start = {"from_": lm.train(PROSE, tmp_path / "first", **start, **settings).output}
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        lm.train(PROSE, tmp_path / "cut", progress=interrupt, **start, **settings)
    recipe = training.ContinuedRecipe if continued else resolve(ARCHITECTURES["gpt"].recipe)
    monkeypatch.setitem(recipe.__init__.__kwdefaults__, "warmup", 0.5)
    with pytest.raises(TokwbError, match="other text or settings"):
        lm.train(PROSE, tmp_path / "cut", **start, **settings)


@pytest.mark.parametrize(
    ("missing", "error"), [("tokwb.lm.gone", ModuleNotFoundError), ("gone_library", TokwbError)]
)
def test_only_a_missing_library_is_blamed_on_the_extra(monkeypatch, missing, error):
    monkeypatch.setattr(lm, "_load_name", lambda _: import_module(missing))
    with pytest.raises(error, match=missing):
        lm.__getattr__("train")


@pytest.mark.parametrize(
    ("module", "arch"),
    [("lstm", "lstm"), ("encoders.elmo", "elmo"), ("seq2seq", "seq2seq")],
)
def test_the_module_that_the_docs_name_registers_its_network(module, arch):
    import_module(f"tokwb.lm.{module}")
    config_class = transformers.CONFIG_MAPPING[ARCHITECTURES[arch].own_model_type]
    assert config_class.__module__ == f"tokwb.lm.{module}"
