"""`classify`: the state of nodes, each as of its own time."""

import re
from typing import Any

import numpy as np
import pandas as pd

from linkcast.data.clock import Time
from linkcast.data.nodes import SOURCE
from linkcast.errors import InputError
from linkcast.io.inputs import NodeList
from linkcast.io.reading import ReadOptions
from linkcast.lifecycle.fitted import Fitted
from linkcast.models.contract import CLASSIFY
from linkcast.models.ranking import for_moments
from linkcast.progress import stage
from linkcast.questions.asking import Asking


def classify(fitted: Fitted, nodes: NodeList, at: Time | None, in_sample: bool, **reading: Any) -> pd.DataFrame:
    schema, trained = fitted.schema, fitted.trained
    trained.model.require(CLASSIFY, "Fit with --label, and --model hybrid or asdgt.")
    if not trained.task.classes:
        raise InputError("This model has learnt no states. Fit it with --label and the column that holds them.")
    options = ReadOptions.of_question(reading, fitted.schema.clock)
    history, asked, times, _ = Asking.of(fitted, in_sample).moments(nodes, at, options, SOURCE)
    with stage("Classifying", len(asked)) as advance:
        chances = for_moments(trained.model.classify, history, asked, times, advance)
    classes = schema.classes[: trained.task.classes]
    are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in classes)
    return pd.DataFrame(
        {
            "node": schema.ids(history.nodes, asked, SOURCE),
            "time": schema.clock.values(times),
            "label": pd.Series(np.array(classes)[chances.argmax(axis=1)]).astype("int64" if are_integers else "str"),
            **{f"p_{name}": column for name, column in zip(classes, chances.T, strict=True)},
            "known": history.known(asked, times),
        }
    )
