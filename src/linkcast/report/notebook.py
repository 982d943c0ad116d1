"""A data frame that a notebook shows with bars or intervals."""

import pandas as pd

from linkcast.report.records import plain_records
from linkcast.report.rendering import render

_ROWS_SHOWN = 30
_BAR_COLUMNS = ("effect", "attention", "similarity", "probability", "score")
_FIGURE_COLUMNS = {"model", "metric", "negatives", "subset", "value", "low", "high", "cases"}


class Result(pd.DataFrame):
    """Whatever is made from it is a plain data frame."""

    def _repr_html_(self) -> str:
        if set(self.columns) == _FIGURE_COLUMNS:
            return render("notebook.html", figures=plain_records(self))
        bars = next((name for name in _BAR_COLUMNS if name in self and self[name].dtype.kind == "f"), None)
        return render("notebook.html", rows=plain_records(self.head(_ROWS_SHOWN)), bars=bars, total=len(self))
