import re
import tarfile

import pandas as pd
import pytest

from graphpath import InputError
from graphpath_plugins.sources import kegg

EDGES = {("hsa90001", "hsa90002"), ("hsa90002", "hsa90003")}


def test_maps_families_links_and_names(load, kegg_folder):
    got = load("kegg", kegg_folder)
    assert got.names == {
        "hsa80001": "Kinases",
        "hsa90001": "One - two",
        "hsa90002": "Second",
        "hsa90003": "Third",
    }
    assert got.sets == {"hsa80001": {"CCC"}, "hsa90001": {"AAA", "BBB"}, "hsa90002": {"BBB"}}
    assert got.edges == EDGES
    names = set(map(tuple, got.network.gene_names.to_numpy()))
    assert {("1", "AAA"), ("OLD1", "AAA"), ("3", "CCC")} <= names


def test_families_switched_off_are_not_even_fetched(load, serve, kegg_folder):
    server = serve(kegg_folder)
    assert "hsa80001" not in load("kegg", server.url, families="false").names
    assert not [call for call in server.calls if "br:" in call or "01100" in call]


def test_the_lists_from_before_2023_give_the_same(load, kegg_folder):
    new = load("kegg", kegg_folder)
    for name, pattern, old in (("pathway/hsa", "^hsa", "path:hsa"), ("hsa", r"\t.*\t", "\t")):
        path = kegg_folder / "list" / name
        path.write_text(re.sub(pattern, old, path.read_text(), flags=re.MULTILINE))
    old = load("kegg", kegg_folder)
    assert (old.names, old.sets, old.edges) == (new.names, new.sets, new.edges)


def test_the_terms_are_told_once_and_the_date_always(load, serve, kegg_folder):
    server = serve(kegg_folder)
    first = load("kegg", server.url)
    server.stop()
    second = load("kegg", f"{server.url}/")
    assert (first.told.count("academic"), second.told.count("academic")) == (1, 0)
    assert re.search(r"retrieved \d{4}-\d\d-\d\d", second.told)
    assert (second.sets, second.edges) == (first.sets, EDGES)


def test_an_interrupted_download_resumes(load, serve, kegg_folder):
    server = serve(kegg_folder)
    server.script["/get/hsa90002/kgml"] = [(403, b"", {})]
    with pytest.raises(InputError, match="403"):
        load("kegg", server.url)
    server.calls.clear()
    assert load("kegg", server.url).edges == EDGES
    assert server.calls == ["/get/hsa90002/kgml", "/get/hsa90003/kgml"]


@pytest.mark.parametrize("damage", [lambda body: body[:-12], lambda body: b"<html>Busy</html>\n"])
@pytest.mark.parametrize(
    "name",
    ["list/pathway/hsa", "list/hsa", "link/hsa/pathway", "get/br:hsa00001", "get/hsa90001/kgml"],
)
@pytest.mark.slow
def test_a_bad_reply_does_not_poison_the_cache(load, serve, kegg_folder, name, damage):
    server = serve(kegg_folder)
    server.script[f"/{name}"] = [(200, damage((kegg_folder / name).read_bytes()), {})] * 9
    with pytest.raises(InputError, match=name):
        load("kegg", server.url)
    server.script.clear()
    got, clean = load("kegg", server.url), load("kegg", kegg_folder)
    assert (got.names, got.sets, got.edges) == (clean.names, clean.sets, clean.edges)


def test_a_map_without_kgml_stays_and_is_told(load, kegg_folder):
    (kegg_folder / "get/hsa90002/kgml").unlink()
    got = load("kegg", kegg_folder)
    assert got.edges == {("hsa90001", "hsa90002")}
    assert "no KGML for 1 of 3 maps" in got.told


def test_only_the_public_service_is_paced(load, serve, kegg_folder, waits, monkeypatch):
    assert kegg._PUBLIC_HOST.match(kegg.PUBLIC_SERVICE)
    load("kegg", serve(kegg_folder).url)
    assert sum(waits) == 0
    public = serve(kegg_folder)
    monkeypatch.setattr(kegg, "_PUBLIC_HOST", re.compile(re.escape(public.url)))
    waits.clear()
    load("kegg", public.url)
    assert len(waits) == len(public.calls) and min(waits) >= 1 / 3


@pytest.mark.slow
def test_saved_replies_give_the_paper_s_edges(load, serve, real_data, tmp_path):
    with tarfile.open(real_data / "pathways/kegg_rest.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    server = serve(tmp_path / "kegg_rest")
    got = load("kegg", server.url)
    server.stop()
    assert load("kegg", server.url).edges == got.edges
    assert (len(got.names), len(got.edges)) == (389, 1606)
    assert {"AR", "PTEN", "PIK3CA"} <= got.sets["hsa05215"]
    paper = pd.read_csv(real_data / "pathways/kegg511/edges.tsv", sep="\t")
    theirs = {tuple(sorted(f"hsa{id_[-5:]}" for id_ in pair)) for pair in paper.to_numpy()}
    human = {pair for pair in theirs if set(pair) <= got.names.keys()}
    assert len(human & got.edges) > 0.98 * len(human)
