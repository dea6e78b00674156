import gzip

import pytest

from graphpath.errors import GraphPathWarning, InputError
from graphpath.inputs import load_cohort
from graphpath.plugin import Context

VEP = "CSQ", "Consequence annotations from Ensembl VEP. Format: Allele|Consequence|SYMBOL|Gene"
SNPEFF = "ANN", "Functional annotations: 'Allele | Annotation | Annotation_Impact | Gene_Name' "


def vcf(samples, *records, annotation=VEP, header=""):
    """Each record is REF, ALT, FILTER, the annotation, and then FORMAT and the samples' cells."""
    key, described = annotation
    lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO" + (f" FORMAT {samples}" if samples else "")]
    for position, record in enumerate(records, 1):
        ref, alt, flags, info, *cells = record.split()
        lines.append(
            " ".join(["1", str(position), ".", ref, alt, ".", flags, f"{key}={info}", *cells])
        )
    return (
        f'##fileformat=VCFv4.2\n##INFO=<ID={key},Number=.,Type=String,Description="{described}">\n'
        f'##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n{header}'
    ) + "".join(line.replace(" ", "\t") + "\n" for line in lines)


@pytest.fixture
def read(network, frame):
    def run(path, settings=None):
        found = frame(load_cohort(network, Context(settings or {}), omics={"x": path}))
        return {sample: row[row > 0].to_dict() for sample, row in found.iterrows()}

    return run


def test_each_sample_has_its_own_alleles_once(read, write):
    text = vcf(
        "a b c",
        "C T PASS T|missense_variant|TP53|,T|stop_gained|TP53|,T|intron_variant|AR| GT 0/1 0/0 ./.",
        "C A,G . A|synonymous_variant|MYC|,G|missense_variant|MYC| GT 0/1 0|2 0/0",
        "CT C,CTT PASS -|intron_variant|PTEN|,TT|frameshift_variant|PTEN| GT 2 0/1 0/0",
        "C T weak_evidence T|missense_variant|FAS| GT 0/1 0/1 0/1",
    )
    expected = {"a": {"PTEN": 1, "TP53": 1}, "b": {"MYC": 1}, "c": {}}
    assert read(write("all.vcf", text)) == expected
    assert (
        read(write("all.vcf.gz", gzip.compress(text.replace("\n", " \r\n\r\n").encode())))
        == expected
    )


def test_a_folder_of_callers_outputs(read, write):
    hit, other = "C T PASS T|missense_variant|TP53|", "G T PASS T|missense_variant|AR|"
    depth = '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">\n'
    files = {
        "x.vcf": vcf(
            "n1 a", f"{hit} GT 0/0 0/1", f"{other} GT 0/1 0/1", header="##normal_sample=n1\n"
        ),
        "b.somatic.snvs.vcf": vcf("NORMAL TUMOR", f"{hit} DP 9 9", header=depth),
        "b.somatic.indels.vcf": vcf("NORMAL TUMOR", f"{other} DP 9 9", header=depth),
        "c.ann.vcf": vcf("", "C T . T|stop_gained|HIGH|PTEN", annotation=SNPEFF),
        "d.vcf": vcf("d"),
        "d.vcf.idx": "",
    }
    (folder,) = {write(f"calls/{name}", text).parent for name, text in files.items()}
    assert read(folder) == {"a": {"TP53": 1}, "b": {"AR": 1, "TP53": 1}, "c": {"PTEN": 1}, "d": {}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (vcf("", "C T . 5", annotation=("DP", "Depth")), "vep --cache.*snpEff"),
        (vcf("a b", "C T . T|missense_variant|AR| XX 1 1"), "no genotypes"),
        (vcf("a b", "C T . T|missense_variant|AR| GT 0/1"), "not a whole, valid VCF"),
        (vcf("a", "C T . T|missense_variant|AR| GT 0/1")[:-20], "not a whole, valid VCF"),
        ("sample,TP53\na,1\n", "not a whole, valid VCF"),
    ],
)
def test_an_unusable_vcf_is_explained(read, write, text, message):
    with pytest.raises(InputError, match=message):
        read(write("bad.vcf", text))


HIT = "C T PASS T|missense_variant|TP53|"
MUTECT = "##source=Mutect2\n##normal_sample=n\n"
CARRIERS = {
    "pindel": ("NORMAL a", "GT:AD 0/0:40,0 0/0:40,5", "", "a"),
    "pindel, inherited": ("NORMAL a", "GT:AD 0/0:40,5 0/0:40,5", "", ""),
    "pindel with no normal": ("a", "GT:AD 0/0:40,5", "##source=pindel\n", "a"),
    "mutect2": ("n a b c", "GT:AD 0/0:9,0 0/1:9,9 0/1:9,0 0/1:90,1", MUTECT, "a"),
    "a joint caller": ("a b c", "GT:AD 0/1:9,9 0/0:90,3 ./.:2,2", "", "a"),
    "strelka, merged": ("a b", "CU:TU 9,9:5,5 9,9:0,3", "", "a"),
    "varscan": ("NORMAL a", "GT:RD:AD 0/0:40:0 0/1:30:9", "", "a"),
    "a sample's status": ("a b", "GT:SS 0/1:2 0/1:1", "", "a"),
    "a sample's filter": ("a b c", "GT:FT 0/1:PASS 0/1:LowQual 0/1", "", "ac"),
    "one tumour's normal": ("a b a_normal", "GT 0/1 0/1 0/1", "", "b"),
    "letters": ("1T 1N 2T 2N", "GT 0/1 0/1 0/1 0/0", "", ["2T"]),
    "a pedigree": ("a b x", "GT 0/1 0/1 0/1", "##PEDIGREE=<ID=b,Original=x>\n", "a"),
    "one patient's normal": ("a b NORMAL", "GT 0/1 0/1 0/1", "", ""),
}


@pytest.mark.parametrize("name", CARRIERS)
def test_who_carries_a_variant(read, write, name):
    samples, cells, header, carriers = CARRIERS[name]
    keys = cells.split()[0]
    first = ["0/1" if n in ("a", "2T") else "0/0" for n in samples.split()]
    other = f"GT {' '.join(first)}" if "GT" in keys else cells
    text = vcf(samples, f"{HIT} {cells}", f"C T PASS T|stop_gained|AR| {other}", header=header)
    found = read(write("calls.vcf", text))
    assert [sample for sample in found if "TP53" in found[sample]] == list(carriers)


def test_empty_genotypes_are_calls_only_in_a_file_that_has_no_others(read, write):
    assert read(write("a.vcf", vcf("NORMAL TUMOR", f"{HIT} GT ./. ./."))) == {"a": {"TP53": 1}}
    records = [f"{HIT} GT ./.", "C T PASS T|stop_gained|AR| GT 0/1"]
    with pytest.warns(GraphPathWarning, match="1 of 2 rows are carried by no tumour"):
        assert read(write("a.vcf", vcf("a", *records))) == {"a": {"AR": 1}}
    with pytest.raises(InputError, match="2 of 3 rows are carried by no tumour"):
        read(write("a.vcf", vcf("a", records[0], *records)))


def test_a_normal_of_nobody_is_asked_about_when_it_matters(read, write):
    assert read(write("x.vcf", vcf("a b z_normal", f"{HIT} GT 0/1 0/0 0/0")))["a"] == {"TP53": 1}
    with pytest.raises(InputError, match="whose normal"):
        read(write("x.vcf", vcf("a b z_normal", f"{HIT} GT 0/1 0/0 0/1")))


@pytest.mark.parametrize("alleles", [("-", "-"), ("-", "AA")])
def test_veps_shortened_alleles_reach_their_own_carriers(read, write, alleles):
    effects = "{}|intron_variant|PTEN|,{}|frameshift_variant|PTEN|".format(*alleles)
    text = vcf("a b", f"CAAA C,CAA PASS {effects} GT 0/1 0/2")
    assert read(write("x.vcf", text)) == {"a": {}, "b": {"PTEN": 1}}


def test_a_variant_counts_as_in_the_maf_that_vcf2maf_makes(read, write):
    variants = [
        ("missense_variant|TP53|protein_coding|YES", "TP53", "Missense_Mutation"),
        ("intron_variant|AR|protein_coding|YES,T|stop_gained|AR|protein_coding|", "AR", "Intron"),
        ("intron_variant|MYC|protein_coding|,T|splice_donor_variant|FAS|lncRNA|", "MYC", "Intron"),
        ("splice_region_variant&synonymous_variant|PTEN||YES", "PTEN", "Splice_Region"),
    ]
    fields = "CSQ", "Format: Allele|Consequence|SYMBOL|BIOTYPE|CANONICAL"
    text = vcf("", *(f"C T Tier4 T|{effects}" for effects, *_ in variants), annotation=fields)
    maf = "Hugo_Symbol\tVariant_Classification\tConsequence\tTumor_Sample_Barcode\n" + "".join(
        f"{gene}\t{name}\t{effects.split('|')[0]}\tTUMOR\n" for effects, gene, name in variants
    )
    assert read(write("a.vcf", text)) == read(write("a.maf", maf)) == {"a": {"TP53": 1}}


def test_funcotator_and_snpeffs_contacts(read, write):
    fields = "FUNCOTATION", "Fields are: Gencode_34_hugoSymbol|Gencode_34_variantClassification"
    record = "C T,G . [AR|SILENT],[AR|INTRON]#[AR|NONSENSE] GT 0/1 0/2"
    assert read(write("x.vcf", vcf("a b", record, annotation=fields))) == {"a": {}, "b": {"AR": 1}}
    contact = "C T . T|protein_protein_contact|HIGH|"
    text = vcf("", f"{contact}AR", f"{contact}MYC,T|synonymous_variant|LOW|MYC", annotation=SNPEFF)
    assert read(write("a.vcf", text)) == {"a": {"AR": 1}}


def test_a_pipelines_earlier_steps_add_nothing_and_alone_are_refused(read, write):
    raw = "##filtering_status=Warning: unfiltered Mutect 2 calls.\n"
    unfiltered = vcf("", HIT.replace("PASS", "."), "C T . T|stop_gained|AR|", header=raw)
    bare = vcf("", "C T PASS 5", annotation=("DP", "Depth"))
    for text, message in [(unfiltered, "'unfiltered'"), (bare, r"no annotation.*'a\.vcf'")]:
        with pytest.raises(InputError, match=message):
            read(write("a.vcf", text))
    steps = {"somatic.snvs": bare, "somatic.unfiltered": unfiltered, "somatic.vep": vcf("", HIT)}
    paths = [write(f"in/a/results/variants/{name}.vcf", text) for name, text in steps.items()]
    assert read(paths[0].parents[3]) == {"a": {"TP53": 1}}


def test_a_sample_whose_many_calls_all_failed_is_not_taken_for_unmutated(read, write):
    write("in/a.vcf", vcf("", HIT))
    path = write("in/b.vcf", vcf("", *[HIT.replace("PASS", "odd")] * 10))
    with pytest.raises(InputError, match=r"no somatic call that passed.*'b'"):
        read(path.parent)
    write("in/c.vcf", vcf("", "C T PASS ."))
    assert list(read(path.parent, {"maf.tolerate": 1})) == ["a"]
    listed = {"maf.tolerate": 1, "maf.sequenced": str(write("list.txt", "b\n"))}
    assert read(path.parent, listed) == {"a": {"TP53": 1}, "b": {}}


def test_a_record_of_nobodys_is_lost_to_no_sample(read, write):
    text = vcf("a control_1", f"{HIT} GT 0/0 0/0", f"{HIT} GT 0/0 0/1")
    assert read(write("x.vcf", text)) == {"a": {}, "control_1": {"TP53": 1}}


def test_a_bcf_reads_as_its_vcf(read, write, tmp_path):
    cyvcf2 = pytest.importorskip("cyvcf2")
    reader = cyvcf2.VCF(write("x.vcf", vcf("a b", f"{HIT} GT 0/1 0/0", header="##contig=<ID=1>\n")))
    writer = cyvcf2.Writer(tmp_path / "x.bcf", reader, mode="wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    assert read(tmp_path / "x.bcf") == {"a": {"TP53": 1}, "b": {}}
