"""The words that annotators use for what a variant does, each as one of MAF's classes."""

import re
from functools import cache

#: Each class with the words of VEP and SnpEff (Sequence Ontology), ANNOVAR, COSMIC and people.
#: Of several words for one variant, the one that comes first here decides.
_WORDS = {
    "Nonsense_Mutation": "nonsense, stop gain, stop gained, substitution nonsense, truncating",
    "Frame_Shift_Del": "frameshift deletion, deletion frameshift, frameshift truncation",
    "Frame_Shift_Ins": "frameshift insertion, insertion frameshift, frameshift elongation",
    "Frame_Shift": "frameshift substitution, frameshift block substitution, complex frameshift, "
    "frameshift indel, de novo start out of frame, de novo start out frame",
    "Splice_Site": "splicing, splice, splice acceptor, splice donor, splice site acceptor, "
    "splice site donor, essential splice, ess splice, splice site snp, splice site del, "
    "splice site ins, transcript ablation, exon loss, feature ablation, whole gene deletion",
    "Nonstop_Mutation": "nonstop, stop loss, stop lost, nonstop extension, stop codon del, "
    "stop codon ins, read through",
    "Translation_Start_Site": "start loss, start lost, start gain, initiator codon, "
    "start codon snp, start codon del, start codon ins, de novo start, de novo start in frame",
    "In_Frame_Del": "inframe deletion, nonframeshift deletion, disruptive inframe deletion, "
    "conservative inframe deletion, deletion in frame",
    "In_Frame_Ins": "inframe insertion, nonframeshift insertion, disruptive inframe insertion, "
    "conservative inframe insertion, insertion in frame",
    "In_Frame": "nonframeshift substitution, nonframeshift block substitution, inframe indel, "
    "complex deletion inframe, complex insertion inframe, protein altering, indel",
    "Missense_Mutation": "missense, nonsynonymous, nonsynonymous snv, nonsynonymous coding, "
    "substitution missense, conservative missense, rare amino acid",
    "Fusion": "gene fusion, bidirectional gene fusion, feature fusion, multi hit, duplication, "
    "inversion, rearranged at dna level, chromosome number variation",
    "Silent": "synonymous, synonymous snv, synonymous coding, substitution coding silent, "
    "stop retained, start retained, incomplete terminal codon",
    # SnpEff notes a residue's contacts whether or not it changes, so a silent change outranks them.
    "Coding_Sequence": "targeted region, coding transcript, structural interaction, "
    "protein protein contact",
    "5'UTR": "utr5, 5 prime utr, five prime utr, 5 prime utr premature start codon gain, "
    "5 prime utr truncation",
    "3'UTR": "utr3, 3 prime utr, three prime utr, 3 prime utr truncation, utr",
    "RNA": "ncrna, ncrna exonic, ncrna splicing, ncrna utr3, ncrna utr5, noncoding, exon, "
    "non coding transcript exon, non coding exon, mature mirna, mirna, exon region",
    "lincRNA": "",
    "Intron": "intronic, ncrna intronic, conserved intron, intragenic",
    # These only add to the words above, as in splice_region_variant&intron_variant.
    "Splice_Region": "splice donor region, splice donor 5th base, splice polypyrimidine tract, "
    "splice branch",
    "Non_Coding_Transcript": "nc transcript, nmd transcript, transcript, gene",
    "5'Flank": "upstream, upstream gene, promoter, five prime flank",
    "3'Flank": "downstream, downstream gene, three prime flank",
    "IGR": "intergenic, intergenic region, conserved intergenic, regulatory region, "
    "regulatory region ablation, regulatory region amplification, tf binding site, tfbs ablation, "
    "tfbs amplification, feature elongation, feature truncation, transcript amplification, "
    "sequence, sequence feature, custom, chromosome",
    "Exonic": "",
}
_SAME_AS = {"Non_Coding_Transcript": "RNA"}


def _key(word: str) -> str:
    return re.sub(r"[\W_]|(variant|mutation)$", "", word.strip().lower())


_CLASSES = {
    _key(word): name for name, words in _WORDS.items() for word in (name, *words.split(",")) if word
}
_ORDER = list(_WORDS)


@cache
def severity(consequence: str) -> int:
    """The rank of the most severe of one or several words, from 0. An unknown word comes last."""
    keys = map(_key, re.split(r"[&,;+|/]", consequence))
    return min((_ORDER.index(_CLASSES[k]) for k in keys if k in _CLASSES), default=len(_ORDER))


def class_of(consequence: str) -> str | None:
    """MAF's class for one or several words, or None if none of them is known."""
    name = [*_ORDER, None][severity(consequence)]
    return _SAME_AS.get(name or "", name)
