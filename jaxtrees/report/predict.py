"""The summary of the predict study."""

import pandas as pd

from jaxtrees.evaluation.metrics import METRICS
from jaxtrees.report.records import Results
from jaxtrees.report.style import short


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job."""
    table = results.table
    shown = {short(key): table[key].map(str) for key in results.swept}
    shown["rows"] = table["n_test"].map("{:,.0f}".format)
    shown["with new levels"] = table["rows_with_new_levels"].map("{:,.0f}".format)
    for metric in [metric for metric in METRICS if metric in table]:
        shown[metric.replace("_", " ")] = table[metric].map("{:.4g}".format).replace("nan", "")
    return pd.DataFrame(shown)
