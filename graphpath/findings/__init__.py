"""What a cohort itself supports: tests of genes and pathways, which need no model."""
