"""The table of labels: outcomes, covariates and patients."""
