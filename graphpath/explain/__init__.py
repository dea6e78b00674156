"""From fitted models to rankings, patients' explanations, controls and their verdicts."""
