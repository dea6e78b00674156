import gzip
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpath import InputError, PathwayNetwork, load_network
from graphpath.plugin import Context, Download
from graphpath_plugins.sources.ppi import ppi_edges
from graphpath_plugins.sources.reactome import read_release

GMT = "Set one\tna\tA\tB\tC\nSet, two\t\tB\tC\tD\nThird\tlink\tD\tE\nAlone\tlink\tZ\n"
GENES = st.sampled_from("ABCDEFGH")
COLLECTIONS = st.dictionaries(st.sampled_from("pqrstuv"), st.sets(GENES, min_size=1), min_size=1)


def network_of(sets):
    return PathwayNetwork([(p, p) for p in sets], [(p, gene) for p in sets for gene in sets[p]])


def undirected(edges):
    return {frozenset(pair) for pair in edges.to_numpy()}


def test_table(load, table_folder):
    got = load("table", table_folder)
    assert got.names == {"007": "First one", "B": "B", "C": "No genes"}
    assert got.sets == {"007": {"G1", "G2"}, "B": {"G2", "G3"}}
    assert got.edges == {("007", "B")}
    assert len(got.context.files) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("edges", "source\ttarget\nB\tC\nB\t7\n", "line 3: unknown pathway '7'.*'007'"),
        ("membership", "pathway\tgene\nB\tG1\nC\tG1\nB\t\n", "line 4: the gene is missing"),
        ("membership", "pathway\tgenes\nB\tG1\n", "no column 'gene'"),
        ("membership", "pathway\tgene\n", "is empty"),
        ("pathways", "id\tname\nB\tx\nB\ty\n", "'B' several names"),
    ],
)
def test_a_mistake_in_a_table_is_placed(load, table_folder, name, text, message):
    (table_folder / f"{name}.tsv").write_text(text)
    with pytest.raises(InputError, match=rf"{name}\.tsv.*{message}"):
        load("table", table_folder)


@pytest.mark.parametrize("source", ["table", "gmt"])
def test_a_source_with_no_public_address_asks_for_pathways(load, source):
    with pytest.raises(InputError, match="--pathways"):
        load(source)


@pytest.mark.parametrize(
    "content",
    [
        GMT,
        gzip.compress(GMT.encode()),
        "\ufeff# made by hand\nMy sets\n\n" + GMT.replace("\n", "\t\t\r\n\r\n"),
        GMT.replace("Set, two", '"Set, two"').replace("\tB", "\t B,1.0").replace("Z", "Z\tNA\tZ"),
        GMT.replace("\tE", "") + "Third\tlink\tE",
    ],
)
def test_gmt_as_people_save_it(load, write, content):
    got = load("gmt", write("sets.txt", content))
    assert got.sets == {"Set one": {*"ABC"}, "Set, two": {*"BCD"}, "Third": {*"DE"}, "Alone": {"Z"}}
    assert got.edges == {("Set one", "Set, two"), ("Set, two", "Third")}


@pytest.mark.parametrize(
    ("content", "message"), [(GMT.replace("\t", " "), "no gene set"), (GMT + "X na A B", "line 5")]
)
def test_gmt_without_tabs_is_refused(load, write, content, message):
    with pytest.raises(InputError, match=message):
        load("gmt", write("sets.gmt", content))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sets.gmt", "One TP53 MDM2 ATM\nTwo EGFR KRAS\n"),
        ("sets.gmx", "Two One\nna na\nEGFR TP53\nKRAS MDM2\n ATM\n"),
        ("sets.txt", "One Two\nna \nTP53 EGFR\nMDM2 KRAS\nATM\n"),
        ("sets.txt", "One Two\nTP53 EGFR\nMDM2 KRAS\nATM\n"),
    ],
)
def test_sets_in_columns_or_without_descriptions(load, write, name, text):
    got = load("gmt", write(name, text.replace(" ", "\t")))
    assert got.sets == {"One": {"TP53", "MDM2", "ATM"}, "Two": {"EGFR", "KRAS"}}


def test_a_second_column_that_only_looks_like_genes(load, write):
    regulators = "MYC\tMYC\tCDK4\tNPM1\nTP53\tTP53\tMDM2\nE2F1\tE2F1\tCCNE1\n"
    assert load("gmt", write("sets.gmt", regulators)).sets["MYC"] == {"CDK4", "NPM1"}
    with pytest.raises(InputError, match="descriptions or each set's first gene"):
        load("gmt", write("ids.gmt", "One\t7157\t472\nTwo\t1956\t3845\n"))


def test_decouplers_long_table(load, write):
    text = ",source,target,weight\n0,One,A,1.5\n1,One,B,-1\n2,Two,B,2\n3,Two,C,0\n4,Two,,1\n"
    got = load("gmt", write("net.csv", text))
    assert (got.sets, got.edges) == ({"One": {"A", "B"}, "Two": {"B"}}, {("One", "Two")})


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nOne,A,1.5\nOne,B,-1\nTwo,B,1\nTwo,B,3\nTwo,C,0\n",
        "source;target;mor\nOne;A;1,5\nOne;B;-1\nTwo;B;2\n",
    ],
)
def test_signed_weights_are_kept(write, text):
    network = load_network("gmt", write("net.csv", text)).replace(edges=())
    features = pd.DataFrame({"layer": "rna", "gene": ["B", "A", "C", "probe"]})
    targets = {"rna": {"probe": ["A", "B"]}}
    weights = network.weights_of(features, targets).toarray()
    assert weights.tolist() == [[-1, 2], [1.5, 0], [0, 0], [0.25, 2]]
    assert (network.incidence_of(features, targets).toarray() == (weights != 0)).all()


def test_a_missing_weight_is_not_guessed(write):
    with pytest.raises(InputError, match="weight of B in One is missing"):
        load_network("gmt", write("net.csv", "source,target,weight\nOne,A,1\nOne,B,\n"))


def test_an_edge_file_replaces_overlap(load, write):
    edges = write("edges.csv", "source,target\nThird,Alone\n")
    assert load("gmt", write("sets.gmt", GMT), edges=str(edges)).edges == {("Alone", "Third")}


@given(COLLECTIONS, st.integers(0, 3))
def test_overlap_edges_follow_the_stated_rule(sets, count):
    expected = set()
    for p, genes in sets.items():
        others = [q for q in sets if q != p and genes & sets[q]]
        ranked = sorted((-len(genes & sets[q]) / len(genes | sets[q]), q) for q in others)
        expected |= {frozenset((p, q)) for _, q in ranked[:count]}
    table = pd.DataFrame([(p, g) for p in sets for g in sets[p]], columns=["source", "target"])
    assert undirected(PathwayNetwork.from_gene_sets(table, count).edges) == expected


@pytest.mark.parametrize("zipped", [False, True])
def test_reactome_from_a_folder_a_server_and_the_cache(load, serve, reactome_folder, zipped):
    if zipped:
        sets = reactome_folder / "ReactomePathways.gmt"
        with zipfile.ZipFile(f"{sets}.zip", "w") as archive:
            archive.write(sets, sets.name)
        sets.unlink()
    server = serve(reactome_folder)
    results = [load("reactome", reactome_folder), load("reactome", server.url)]
    server.stop()
    for got in [*results, load("reactome", server.url)]:
        assert got.names == {f"R-HSA-{n}": f"Pathway {n}" for n in (1, 2, 3)}
        assert got.sets == {"R-HSA-1": {"A"}, "R-HSA-2": {"A", "B"}, "R-HSA-3": {"B", "fas"}}
        assert got.edges == {("R-HSA-1", "R-HSA-2"), ("R-HSA-2", "R-HSA-3")}


def test_the_reactome_hierarchy_keeps_its_direction(reactome_folder):
    hierarchy = read_release(str(reactome_folder), Context()).hierarchy
    assert list(hierarchy["parent"].str[-1] + hierarchy["child"].str[-1]) == ["21", "23", "34"]


@pytest.mark.parametrize(
    "row", ["R-HSA-2", "R-HSA-2\tR-HS", "r-hsa-2\tR-HSA-4", "R-HSA-1 R-HSA-2 R-HSA-3"]
)
def test_a_malformed_relation_is_placed(load, reactome_folder, row):
    with (reactome_folder / "ReactomePathwaysRelation.txt").open("a") as file:
        file.write(row)
    with pytest.raises(InputError, match="line 5"):
        load("reactome", reactome_folder)


def test_wikipathways_index_is_read_again_when_it_may_be_stale(load, serve, wikipathways_file):
    def rotate(path, old, new):
        return path.rename(path.with_name(path.name.replace(old, new)))

    def release():
        return load("wikipathways", server.url).context.citations[0]

    server = serve(wikipathways_file.parent)
    Context().download(server.url, check=lambda path: None)
    file = rotate(wikipathways_file, "202401", "202402")
    assert "20240210" in release()
    rotate(file, "202402", "202403")
    assert "20240210" in release()
    receipt = Path(f"{Download(server.url).path}.receipt")
    old = json.dumps(json.loads(receipt.read_text()) | {"retrieved": "2020-01-01"})
    receipt.write_text(old)
    assert "20240310" in release()
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"retrieved": "2020-01-01"}))
    server.stop()
    assert "20240310" in release()


def test_wikipathways_takes_the_newest_human_release(load, serve, wikipathways_file):
    url = serve(wikipathways_file.parent).url
    for place in (
        wikipathways_file,
        wikipathways_file.parent,
        url,
        f"{url}/{wikipathways_file.name}",
    ):
        got = load("wikipathways", place)
        assert got.names == {"WP1": "At 5% oxygen", "WP2": "Second"}
        assert (got.sets["WP2"], got.edges) == ({"2", "3"}, {("WP1", "WP2")})


def test_wikipathways_sends_other_files_to_gmt(load, write):
    with pytest.raises(InputError, match="--plugin gmt"):
        load("wikipathways", write("sets.gmt", GMT))


@given(COLLECTIONS, st.lists(st.tuples(GENES, GENES), min_size=4))
def test_ppi_edges_follow_the_paper_s_rule(sets, pairs):
    network = network_of(sets)
    pairs = [pair for pair in pairs if set(pair) <= set(network.genes)]

    def reaches(p, q):
        shared, only = sets[p] & sets[q], sets[p] - sets[q]
        return any({*pair} & shared and {*pair} & only for pair in pairs)

    expected = {frozenset((p, q)) for p in sets for q in sets if reaches(p, q) and reaches(q, p)}
    assert undirected(ppi_edges(network, pd.DataFrame(pairs, columns=[0, 1]))) == expected


BIOGRID = (
    "#BioGRID Interaction ID\tOfficial Symbol Interactor A\tOfficial Symbol Interactor B\t"
    "Experimental System Type\tOrganism ID Interactor A\tOrganism ID Interactor B\n"
    "1\tG1\tG2\tphysical\t9606\t9606\n2\tG3\tG2\t{}\t9606\t{}\n"
)
STRING = "protein1 protein2 combined_score\n9606.ENSP1 9606.ENSP2 900\n9606.ENSP3 9606.ENSP2 {}\n"


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("G1\tG2\ng3\tG2\n", True),
        ("from,to\nG1,G2\nG2,G3\n", True),
        ("G1\tG2\nG1\tG3\n", False),
        (STRING.format(700), True),
        (STRING.format(699), False),
        ("#node1\tnode2\tcombined_score\nG1\tG2\t0.9\nG2\tG3\t0.7\n", True),
        (BIOGRID.format("physical", 9606), True),
        (BIOGRID.format("genetic", 9606), False),
        (BIOGRID.format("physical", 10090), False),
    ],
)
def test_ppi_formats(load, write, table_folder, text, joined):
    names = "".join(f"9606.ENSP{n}\tG{n}\n" for n in (1, 2, 3))
    write("9606.protein.info.v12.0.txt", f"#string_protein_id\tpreferred_name\n{names}")
    file = write("9606.protein.links.detailed.v12.0.txt", text)
    got = load("ppi", table_folder, interactions=str(file))
    assert got.edges == ({("007", "B")} if joined else set())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STRING.format(900), "ppi.names"),
        (STRING.format("high"), "line 3.*'high'"),
        ("X\tY\n", "'X'.*'G1'"),
        ("G1\nG2\n", "one column"),
        (BIOGRID.format("physical", "9,606"), "line 3.*'9,606'"),
        (BIOGRID.replace("Official", "Old").format("physical", 9606), "looks like BioGRID"),
    ],
)
def test_unusable_interactions_are_explained(load, write, table_folder, text, message):
    with pytest.raises(InputError, match=message):
        load("ppi", table_folder, interactions=str(write("links.txt", text)))


def test_biogrid_as_it_is_zipped(load, table_folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "BIOGRID-ORGANISM.tab3.zip", "w") as archive:
        archive.writestr("BIOGRID-ORGANISM-Homo_sapiens.tab3.txt", BIOGRID.format("physical", 9606))
        archive.writestr("BIOGRID-ORGANISM-Mus_musculus.tab3.txt", "")
    assert load("ppi", table_folder, interactions=archive.filename).edges == {("007", "B")}


def test_ppi_over_other_sources(load, write, kegg_folder):
    file = str(write("pairs.tsv", "A\tB\nC\tD\nOLD1\tBBB\n"))
    got = load("ppi", write("sets.gmt", GMT), interactions=file, source="gmt")
    assert got.edges == {("Set one", "Set, two")}
    assert "1 interactions join" in load("ppi", kegg_folder, interactions=file).told


@pytest.mark.parametrize(
    ("source", "name", "pathways"),
    [
        ("table", "kegg511", 511),
        ("reactome", "reactome_2021", 2512),
        ("reactome", "reactome_pnet", 2029),
        ("wikipathways", "", 746),
        ("gmt", "h.all.v2022.1.Hs.symbols.gmt", 50),
        ("gmt", "reactome_2021/ReactomePathways.gmt", 2512),
    ],
)
@pytest.mark.slow
def test_real_collections(load, real_data, source, name, pathways):
    network = load(source, real_data / "pathways" / name).network
    assert len(network.ids) == pathways
    assert 2 <= network.degrees.mean() <= 10


@pytest.mark.slow
def test_string_joins_kegg511(load, real_data):
    string = str(real_data / "pathways/string_v12_score800.tsv.gz")
    assert len(load("ppi", real_data / "pathways/kegg511", interactions=string).edges) == 26_920
