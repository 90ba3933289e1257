import gzip
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from web_server import serving

import tokwb


@pytest.fixture(scope="module")
def site(tmp_path_factory, prose):
    folder = tmp_path_factory.mktemp("site")
    (data := folder / "data").mkdir()
    lines = prose.read_text("utf-8").splitlines()
    records = "\n".join(json.dumps({"text": line}) for line in lines).encode()
    (data / "c.json.gz").write_bytes(gzip.compress(records))
    pq.write_table(pa.table({"text": lines}), data / "c.parquet")
    shutil.copy(prose, folder / "c.txt")
    tokwb.save_counts(tokwb.count(prose), folder / "c.counts.tsv.xz")
    for kind in ("zip", "gztar"):
        shutil.make_archive(folder / "c", kind, folder, "c.txt")
    with serving(folder) as url:
        yield folder, url


@pytest.mark.parametrize(
    "name",
    [
        "c.txt",
        "data/c.json.gz?download=1",
        "data/c.parquet",
        "c.zip",
        "c.tar.gz",
        "c.counts.tsv.xz",
    ],
)
def test_a_url_gives_what_the_file_gives(site, prose, name):
    assert tokwb.count(f"{site[1]}/{name}") == tokwb.count(prose)


@pytest.mark.parametrize("name", ["none.txt", "none.json", "c.txt?broken", "c.tar.gz?broken"])
def test_a_failed_download_is_an_error(site, name):
    with pytest.raises(
        tokwb.TokwbError, match=r"cannot read http://127\.0\.0\.1.*(404|Not enough)"
    ):
        tokwb.count(f"{site[1]}/{name}")


def test_a_url_may_name_a_folder_or_a_glob(site, prose):
    folder = (site[0] / "data").as_uri()
    assert tokwb.count(folder) == tokwb.count([prose, prose])
    assert (
        tokwb.count(folder, exclude="*.gz") == tokwb.count(f"{folder}/*.gz") == tokwb.count(prose)
    )


def test_a_command_takes_a_url(site, prose, run):
    assert run("encode", "-f", f"{site[1]}/c.zip").stdout == run("encode", "-f", prose).stdout
    with pytest.raises(tokwb.TokwbError, match="not known: nowhere"):
        tokwb.count("nowhere://a")
