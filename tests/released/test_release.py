"""Every release's promises still hold. Mend a failure here in the code, never in the record."""

import json

import pytest
from release_record import RELEASED, array_content, bundled, content, interface

import tokwb

RECORDS = {
    folder.name: json.loads((folder / "expected.json").read_text())
    for folder in sorted(path.parent for path in RELEASED.glob("*/expected.json"))
}


def entries(kind):
    return [(version, name) for version, record in RECORDS.items() for name in record.get(kind, ())]


def test_this_version_has_a_record():
    assert tokwb.__version__ in RECORDS, "run: python tests/support/release_record.py"


@pytest.mark.parametrize(("version", "name"), entries("bundled"))
def test_a_bundled_model_keeps_its_ids(version, name):
    assert bundled(name) == RECORDS[version]["bundled"][name]


@pytest.mark.parametrize(("version", "name"), entries("files"))
def test_a_stored_file_opens_whole(version, name):
    assert content(RELEASED / version / name) == RECORDS[version]["files"][name]


@pytest.mark.parametrize(("version", "name"), entries("arrays"))
def test_stored_arrays_open_whole(version, name):
    assert array_content(RELEASED / version / "arrays" / name) == RECORDS[version]["arrays"][name]


def test_no_name_flag_or_json_key_is_gone():
    lists = (RELEASED / version / "interface.txt" for version in RECORDS)
    promised = {line for path in lists for line in path.read_text().splitlines()}
    assert promised - interface() == set()
