"""A release's networks still run. Mend a failure here in the code, never in the record."""

import json

import pytest
from release_networks import behaviour
from release_record import RELEASED

FOLDERS = sorted(path.parent for path in RELEASED.glob("*-networks/*/config.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_network_gives_what_it_gave(folder):
    promised = json.loads((folder.parent / "behaviour.json").read_text())[folder.name]
    found = behaviour(folder)
    assert found["ids"] == promised["ids"]
    assert found["outputs"] == pytest.approx(promised["outputs"], abs=1e-4)
