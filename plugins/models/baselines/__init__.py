"""The baselines' implementations, imported only when one is fitted."""
