"""Expression and proteins as programs write them, each with the values that were put in."""

import gzip

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Assay
from graphpath.errors import InputError
from graphpath.inputs import load_cohort
from graphpath.plugin import Context


@pytest.fixture
def read(network, write, frame):
    """Write files, with bars for tabs, and read the one or their folder."""

    def run(files, samples=("a", "b"), assay=None, settings=None):
        paths = [write(f"in/{name}", text.replace(" | ", "\t")) for name, text in files.items()]
        path = paths[0] if len(paths) == 1 else write("in/.keep", "").parent
        labels = pd.DataFrame({"response": 0}, list(samples))
        context = Context(settings or {})
        run.cohort = load_cohort(network, context, assay, omics={"x": path}, labels=labels)
        run.told = "\n".join(note.text for note in context.notes)
        return frame(run.cohort).round(4).to_dict("list")

    return run


def gencode(number, gene):
    return f"ENST0{number}.1|ENSG0{len(gene)}.2|OTTHUMG1|-|{gene}-20{number}|{gene}|900|coding|"


def per_sample(header, line, *names):
    """Two transcripts of TP53 and one of AR, with the second sample's values doubled."""
    rows = [(gencode(1, "TP53"), 100), (gencode(2, "TP53"), 2), (gencode(3, "AR"), 70)]
    return {
        names[0].format(sample): "\n".join([header, *(line.format(n, v * k) for n, v in rows)])
        for k, sample in enumerate("ab", 1)
    } | {name.format(sample): "\0" for name in names[1:] for sample in "ab"}


TRANSCRIPTS = {
    "kallisto": per_sample(
        "target_id | length | eff_length | est_counts | tpm",
        "{} | 900 | 800 | 7 | {}",
        *("{}/abundance.tsv", "{}/abundance.h5", "{}/run_info.json"),
    ),
    "salmon": per_sample(
        "Name | Length | EffectiveLength | TPM | NumReads",
        "{} | 900 | 800 | {} | 7",
        *("{}/quant.sf", "{}/aux_info/fld.gz", "tx2gene.tsv"),
    ),
    "rsem": {
        f"{sample}.{level}.results": f"gene_id | expected_count | TPM\nTP53 | 1 | {102 * k + odd}\n"
        f"AR | 1 | {70 * k}"
        for k, sample in enumerate("ab", 1)
        for level, odd in (("genes", 0), ("isoforms", 5))
    },
    "matrix": {"m.csv": "tx,gene_id,a,b\nt1,TP53,100,200\nt2,TP53,2,4\nt3,AR,70,140"},
    "names": {"m.csv": "sample,TP53-201,TP53-202,AR-201\na,100,2,70\nb,200,4,140"},
    "long": {
        "m.csv": "sample,transcript_id,gene,tpm\na,t1,TP53,51\na,t2,TP53,51\na,t3,AR,70\n"
        "b,t1,TP53,200\nb,t2,TP53,4\nb,t3,AR,140"
    },
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_transcripts_add_up_and_a_folder_gives_one_result_each(read, name):
    assert read(TRANSCRIPTS[name]) == {"AR": [70, 140], "TP53": [102, 204]}


def test_logarithms_of_transcripts_are_not_summed_and_probes_are_averaged(read):
    text = "{} | gene | a | b" + "".join(f"\nENST0{n} | TP53 | {n / 2} | 4.5" for n in range(15))
    with pytest.raises(InputError, match="logarithms"):
        read({"m.tsv": text.format("transcript_id")})
    assert read({"m.tsv": text.format("probe")}) == {"TP53": [3.5, 4.5]}


def test_a_sample_with_no_result_is_named(read):
    files = TRANSCRIPTS["kallisto"] | {"c/abundance.h5": "\0"}
    read(files)
    assert "c/abundance.h5" in read.told


MAXQUANT = (
    "Protein IDs | Gene names | Intensity | Intensity a | Intensity b | iBAQ a | iBAQ b | "
    "LFQ intensity a | LFQ intensity b | Only identified by site | Reverse | id\n"
    "P1 | TP53 | 9 | 8 | 8 | 30 | 40 | 1000 | 2000 |  |  | 0\n"
    "P2 | AR | 9 | 8 | 8 | 50 | 60 | 3000 | 4000 |  |  | 1\n"
    "P3 | AR | 9 | 8 | 8 | 1 | 1 | 7 | 7 | + |  | 2\n"
    "CON__P4 | MYC | 9 | 8 | 8 | 1 | 1 | 7 | 7 |  |  | 3\n"
)
RCC = (
    "<Header>\nFileVersion,1.7\n</Header>\n\n<Code_Summary>\nCodeClass,Name,Accession,Count\n"
    "Positive,POS_A(128),E1,90000\nLigation,LIG_POS_A,E2,5\nEndogenous,TP53,NM_1.1,{}\n"
    "Housekeeping,AR,NM_2.1,{}\n</Code_Summary>\n\n<Messages>\n</Messages>\n"
)
MEASURES = {
    "maxquant": {"p.txt": MAXQUANT},
    "maxquant's folder": {"txt/proteinGroups.txt": MAXQUANT, "txt/peptides.txt": "Sequence\nAK"},
    "maxquant through R": {"p.txt": MAXQUANT.replace("LFQ intensity ", "LFQ.intensity.")},
    "dia-nn": {
        "report.pg_matrix.tsv": "Protein.Group | Protein.Ids | Genes | N.Sequences | "
        "D:\\one\\a.raw | /two/b.d\n"
        "P1 | P1 | TP53 | 4 | 1000 | 2000\nP2 | P2 | AR | 4 | 3000 | 4000",
        "report.pr_matrix.tsv": "Precursor.Id | Genes\nAK2 | AR",
    },
    "dia-nn's report": {
        "report.tsv": "Run | Protein.Group | Genes | PG.MaxLFQ | Precursor.Id | RT\n"
        "a | P1 | TP53 | 1000 | AK2 | 1\na | P1 | TP53 | 1000 | CK2 | 2\n"
        "b | P1 | TP53 | 2000 | AK2 | 3\n"
        "a | P2 | AR | 3000 | DK2 | 4\nb | P2 | AR | 4000 | DK2 | 5"
    },
    "fragpipe": {
        "p.tsv": "Protein ID | Gene | Combined Total Peptides | a Intensity | b Intensity | "
        "a MaxLFQ Intensity | b MaxLFQ Intensity\nP1 | TP53 | 3 | 1 | 1 | 1000 | 2000\n"
        "P2 | AR | 3 | 1 | 1 | 3000 | 4000"
    },
    "rcc": {"run1_a_01.RCC": RCC.format(1000, 3000), "run1_b_02.RCC": RCC.format(2000, 4000)},
    "controls by name": {
        "m.csv": "gene,a,b\nTP53,1000,2000\nAR,3000,4000\nPOS_A.128.,9,9\nNEG_B,1,1\n"
        "ERCC-00002,5,5\nX__no_feature,8,8\nalignment_not_unique,7,7"
    },
}


@pytest.mark.parametrize("name", MEASURES)
def test_only_the_documented_measure_of_real_genes_is_read(read, name):
    assert read(MEASURES[name]) == {"AR": [3000, 4000], "TP53": [1000, 2000]}


def test_another_measure_can_be_named_and_peptides_are_refused(read):
    found = read({"p.txt": MAXQUANT}, settings={"matrix.values": "iBAQ"})
    assert found == {"AR": [50, 60], "TP53": [30, 40]}
    assert "1 of 4 rows are left out as controls or decoys, by 'Protein IDs'" in read.told
    with pytest.raises(InputError, match=r"precursors.*pg_matrix"):
        read({"p.txt": "Genes | Precursor.Id | a.raw | b.raw\nAR | AK2 | 1 | 2"})


def test_olink_gives_npx_without_its_controls(read):
    rows = [
        f"{sample};{kind};{assay};{role};99;{npx + shift}"
        for sample, kind, shift in [("a", "SAMPLE", 0), ("b", "SAMPLE", 1)]
        + [("pc", "PLATE_CONTROL", plate) for plate in (5, 6)]
        for assay, role, npx in [
            ("O1;TP53", "assay", 0.5),
            ("O2;AR", "assay", 1),
            ("O3;AR", "assay", 2),
            ("O4;Extension control 1", "ext_ctrl", 0),
        ]
    ]
    text = "\n".join(["SampleID;SampleType;OlinkID;Assay;AssayType;Count;NPX", *rows])
    assert read({"npx.csv": text}) == {"AR": [1.5, 2.5], "TP53": [0.5, 1.5]}


@pytest.mark.parametrize(
    "text",
    [
        "Composite.Element.REF,a,b\nTP53|p53,1.5,2.5\nTP53|p53_pS15,-1.5,-2.5\nAR MYC|Both,3.5,3.5",
        "gene,site,a,b\nTP53,,1.5,2.5\nTP53,S15,-1.5,-2.5\nAR;MYC,,3.5,3.5",
    ],
)
def test_a_protein_and_its_modified_form_stay_apart(read, load, text):
    found = read({"p.csv": text})
    assert found["TP53"] == [1.5, 2.5]
    targets = read.cohort.layers["x"].targets
    assert sorted(targets.values()) == [["AR", "MYC"], ["TP53"], ["TP53"]]
    assert read({"p.csv": text}, assay=Assay.of(read.cohort)) == found
    assert read({"p.csv": text}, assay=Assay.of(load().cohort))["TP53"] == [1.5, 2.5]


def test_two_antibodies_of_one_gene_are_not_averaged(read):
    found = read({"p.csv": "REF,a,b\nAR|AR,1.5,2.5\nAR|ARv7,-1.5,-2.5"})
    assert found == {"AR": [1.5, 2.5], "AR|ARv7": [-1.5, -2.5]}


def test_olinks_wide_export_is_named(read):
    with pytest.raises(InputError, match="wide export"):
        read({"p.csv": "Panel,I,I\nAssay,AR,MYC\nOlinkID,OID1,OID2\na,1.5,2.5\nb,1.5,2.5"})


def test_a_precursor_has_the_targets_of_both_arms_and_a_mature_mirna_its_own(read, write):
    pairs = "hsa-miR-21-5p,PTEN\nhsa-miR-21-3p,AR\nhsa-let-7a-5p,MYC\nhsa-let-7a-2-3p,TP53\n"
    targets = {
        "hsa-mir-21": ["AR", "PTEN"],
        "hsa-miR-21-3p": ["AR"],
        "hsa-let-7a-1": ["MYC"],
        "hsa-let-7a-2": ["MYC", "TP53"],
        "hsa-mir-210": [],
    }
    text = "id,a,b\n" + "".join(f"{name},1.5,2.5\n" for name in targets)
    read({"m.csv": text}, settings={"features.x": write("map.csv", pairs)})
    assert read.cohort.layers["x"].targets == targets


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [("x.rds", b"X\n\0\0\0\3", r"RDS(?s:.*)readRDS"), ("x.RData", b"RDX3\nX\n", r"get\(load")],
)
def test_rs_formats_are_named_with_their_export(load, write, name, start, message):
    path = write(name, gzip.compress(start))
    for given in ({"x": path}, {"cohort": path}, {"y": path}):
        with pytest.raises(InputError, match=message + r"(?s:.*)write.csv\(assay\(x\)"):
            load(**given)


def test_a_pseudobulks_donors_stay_together_and_no_reads_are_no_measurement(load):
    rows = pd.Index([f"d{donor}_{cells}" for donor in range(6) for cells in "TB"])
    counts = np.random.default_rng(0).poisson(300, (12, 60)) * (rows != "d1_B")[:, None]
    labels = pd.DataFrame({"response": [0, 0, 1, 1] * 3, "sample_id": rows.str[:2]}, rows)
    dataset = load(pd.DataFrame(counts, rows, ["AR", *(f"G{i}" for i in range(59))]), labels)
    assert (len(dataset), len(set(dataset.groups))) == (11, 6)
    assert "no value above 0 are unmeasured: 1 ('d1_B')" in load.told
