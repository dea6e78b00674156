import pytest

from graphpath.errors import InputError
from graphpath.inputs import load_cohort
from graphpath_plugins.loaders.consequences import class_of

HEADER = "Hugo_Symbol\tStart_Position\tVariant_Classification\tTumor_Sample_Barcode\n"


def maf(samples, *more):
    rows = [f"TP53\t1\tMissense_Mutation\t{number:03}" for number in samples]
    return HEADER + "\n".join([*rows, *(row.replace(" ", "\t") for row in more)])


def test_classes_that_do_not_count_leave_a_row_of_zeros(load, frame):
    classes = ["Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA"]
    text = maf(range(9), *(f"AR {i} {name} 009" for i, name in enumerate(classes)))
    assert frame(load(text)).loc["009"].tolist() == [0, 0]
    assert frame(load(text, settings={"maf.ignore": "Silent"})).loc["009", "AR"] == 7


def test_mutations_are_counted_once_each_under_any_spelling(load, frame):
    text = maf([*range(10), 0], "tp53 2 Nonsense_Mutation 001", "Unknown 3 Nonsense_Mutation 001")
    found = frame(load(text))
    assert found.to_dict("list") == {"TP53": [1, 2] + [1] * 8}


def test_a_listed_sample_is_wild_type_and_an_unlisted_one_is_left_out(load, frame, write):
    by_header = load("#sequenced_samples: 008\n" + maf(range(8)))
    assert "unmeasured in every layer: 1 ('009')" in load.told
    by_file = load(maf(range(8)), settings={"maf.sequenced": str(write("list.txt", "008\n"))})
    for dataset in (by_header, by_file):
        assert frame(dataset)["TP53"].tolist() == [1] * 8 + [0]


def test_a_lone_maf_keeps_a_few_absent_samples_but_not_many(load, frame):
    assert frame(load(maf(range(8))))["TP53"].tolist() == [1] * 8 + [0, 0]
    assert "kept as sequenced with no mutation: 2" in load.told
    assert len(load(maf(range(7)))) == 7


def test_beside_another_layer_an_absent_sample_is_unmeasured(load, matrix):
    layer = load({"cna": matrix, "mutation": maf(range(9))}).cohort.layers["mutation"]
    assert layer.assayed.tolist() == [True] * 9 + [False]
    assert "mutation: samples kept but unmeasured" in load.told


def test_a_cut_off_row_is_an_error(load):
    with pytest.raises(InputError, match="line 12: no Tumor_Sample_Barcode"):
        load(maf(range(10), "AR 5 Miss"))


def table(header, *lines):
    """Ten samples with the first line's mutation; the others are in sample 000 alone."""
    first = [lines[0].format(f"{number:03}") for number in range(10)]
    return "\n".join([header, *first, *(line.format("000") for line in lines[1:])]).replace(
        "|", "\t"
    )


def mutated(found):
    return found.loc["000"].loc[lambda counts: counts > 0].to_dict()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("missense_variant&splice_region_variant", "Missense_Mutation"),
        ("splice_region_variant,intron_variant", "Intron"),
        ("intron_variant;splice_donor_variant", "Splice_Site"),
        ("splice_region_variant", "Splice_Region"),
        ("synonymous_variant&NMD_transcript_variant", "Silent"),
        ("non_coding_transcript_exon_variant", "RNA"),
        ("synonymous SNV;exonic", "Silent"),
        ("nonsynonymous_SNV", "Missense_Mutation"),
        ("Substitution - coding silent", "Silent"),
        ("UTR3", "3'UTR"),
        ("3\N{RIGHT SINGLE QUOTATION MARK}UTR", "3'UTR"),
        ("frameshift_variant", "Frame_Shift"),
        ("Amplification", None),
    ],
)
def test_annotators_words_are_mafs_classes(words, expected):
    assert class_of(words) == expected


LISTS = {
    "xena": table(
        "Sample_ID|gene|chrom|start|ref|alt|effect|filter|dna_vaf",
        "{}|TP53|chr17|5|C|T|missense_variant|PASS|0.2",
        "{}|AR|chrX|5|C|T|stop_gained;splice_region_variant|PASS|0.2",
        "{}|MYC|chr8|5|C|T|synonymous_variant|PASS|0.2",
        "{}|PTEN|chr10|5|C|T|missense_variant|panel_of_normals|0.2",
        "{}|||-1||||PASS|",
    ),
    "annovar": table(
        "Chr|Start|Ref|Alt|Func.refGene|Gene.refGene|ExonicFunc.refGene|Sample",
        "17|5|C|T|exonic|TP53|nonsynonymous SNV|{}",
        "X|5|C|T|splicing|AR(NM_1:exon2:c.5+1G>A,NM_2:exon3:c.9+1G>A)|.|{}",
        "8|5|C|T|exonic|MYC|synonymous SNV|{}",
        "10|5|C|T|intergenic|PTEN;FAS|.|{}",
    ),
    "depmap": table(
        "Chrom|Pos|Ref|Alt|VariantType|VariantInfo|HugoSymbol|EntrezGeneID|ModelID",
        "17|5|C|T|SNV|missense_variant|TP53|7157.0|{}",
        "X|5|C|T|deletion|frameshift_variant|AR||{}",
        "8|5|C|T|SNV|upstream_gene_variant|MYC||{}",
    ),
    "transcripts": table(
        "patient|symbol|chromosome|position|consequence_type|transcript",
        "{}|TP53|17|5|missense_variant|T1",
        "{}|TP53|17|5|stop_gained|T2",
        "{}|AR|X|5|intron_variant|T1",
        "{}|AR|X|5|missense_variant|T2",
    ),
    "portal": table(
        "Gene|Sample ID|Protein Change|Mutation Type|MS",
        "TP53|{}|R175H|Missense_Mutation|Somatic",
        "TP53|{}|R175H|Missense_Mutation|Somatic",
        "AR|{}|T878A|Missense_Mutation|.",
        "MYC|{}|P2L|Missense_Mutation|GERMLINE",
    ),
    "pairs": table("sample|gene", "{}|TP53", "{}|AR"),
}


@pytest.mark.parametrize("name", LISTS)
def test_every_tools_list_gives_the_same_counts(load, frame, name):
    assert mutated(frame(load(LISTS[name]))) == {"AR": 1, "TP53": 1}


def test_only_passing_somatic_calls_count_unless_asked(load, frame):
    text = table(
        "Hugo_Symbol|Tumor_Sample_Barcode|Variant_Classification|FILTER|Mutation_Status|"
        "Validation_Status",
        "TP53|{}|Missense_Mutation|wga|Somatic|",
        "TERT|{}|5'Flank|PASS||",
        "MYC|{}|5'Flank|PASS||",
        "AR|{}|Missense_Mutation|oxog,wga||",
        "PTEN|{}|Missense_Mutation|.|Germline|",
        *(f"FAS|{{}}|Missense_Mutation||{status}|" for status in ("None", "LOH", "Wildtype")),
        "FAS|{}|Missense_Mutation|PASS|Somatic|Redacted",
    )
    assert set(mutated(frame(load(text)))) == {"TERT", "TP53"}
    assert "'oxog,wga' (--set maf.filters)" in load.told
    settings = {"maf.filters": "oxog", "maf.germline": True, "maf.ignore": "5'Flank"}
    assert set(mutated(frame(load(text, settings=settings)))) == {"AR", "PTEN", "TP53"}


def test_an_unknown_class_is_named_and_a_filter_that_leaves_nothing_is_refused(load, frame):
    assert mutated(frame(load(maf(range(10), "AR 5 Odd 000")))) == {"AR": 1, "TP53": 1}
    assert "class is not known: 1 ('Odd')" in load.told
    with pytest.raises(InputError, match=r"not known.*maf\.ignore"):
        load(maf(range(10)).replace("Missense_Mutation", "Odd"))
    with pytest.raises(InputError, match=r"'keep'.*leaves no mutation"):
        load(table("sample|gene|effect|filter", "{}|TP53|missense|keep"))


@pytest.mark.parametrize("name", ["{}.hg38_multianno.txt", "uuid{0}/{0}.maf"])
def test_a_folder_has_a_file_for_each_sample(network, frame, write, tmp_path, name):
    header = "Chr,Start,Ref,Alt,Func.refGene,Gene.refGene,ExonicFunc.refGene\n"
    write("calls/" + name.format("a"), header + "17,5,C,T,exonic,TP53,stopgain\n")
    write("calls/" + name.format("b"), header)
    write("calls/MANIFEST.txt", "id,filename\n1,a\n")
    cohort = load_cohort(network, omics={"x": tmp_path / "calls"})
    assert frame(cohort)["TP53"].to_dict() == {"a": 1, "b": 0}
