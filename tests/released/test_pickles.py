"""A release's pickles still load. Mend a failure here in the code, never in the record."""

import gzip
import json
import pickle

import pytest
from release_pickles import behaviour
from release_record import RELEASED

PICKLES = sorted(RELEASED.glob("*-pickles/*.pickle.gz"))


def narrowed(found, promised):
    """`found` without the fields that later releases have added."""
    if isinstance(found, dict) and isinstance(promised, dict):
        return {key: narrowed(found[key], promised[key]) for key in promised if key in found}
    if isinstance(found, list) and isinstance(promised, list) and len(found) == len(promised):
        return list(map(narrowed, found, promised))
    return found


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_pickle_does_what_it_did(path):
    promised = json.loads((path.parent / "behaviour.json").read_text())[path.name.split(".")[0]]
    loaded = pickle.loads(gzip.decompress(path.read_bytes()))
    again = pickle.loads(pickle.dumps(loaded))
    assert narrowed(behaviour(loaded), promised) == promised
    assert narrowed(behaviour(again), promised) == promised
