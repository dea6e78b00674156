"""The one reader of a run folder, and the models that it holds."""
