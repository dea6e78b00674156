"""What the metrics are called, and which one each task leads with."""

#: Higher is better in each.
HEADLINE_METRIC = {
    "binary": "auc",
    "multiclass": "balanced_accuracy",
    "regression": "r2",
    "survival": "c_index",
}

_NAMES = {"auc": "AUC", "aupr": "AUPR", "r2": "R²", "rmse": "RMSE", "c_index": "C-index"}


def metric_name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " ").capitalize())
