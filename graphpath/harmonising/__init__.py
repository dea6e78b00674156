"""Bringing another cohort onto a model's scale, and what several cohorts share."""
