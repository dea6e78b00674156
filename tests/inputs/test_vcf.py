import gzip

import pytest

from graphpath.errors import InputError
from graphpath.inputs import load_cohort

pytest.importorskip("cyvcf2")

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
    def run(path):
        found = frame(load_cohort(network, omics={"x": path}))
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
