"""The two charts of a run's page that show how far its confidence can be trusted."""

from typing import Any

import numpy as np

from lenet_jax.results.metrics import accuracy_interval
from lenet_jax.results.pages.charts import COLOURS, Mark, Series, chart
from lenet_jax.results.predictions import Predictions
from lenet_jax.results.trust import calibration_error, coverage, reliability

TICKS = [(tenth / 10, f"{tenth}0%" if tenth else "0%") for tenth in range(0, 11, 2)]
EXAMPLE_SHARE = 0.8


def trust_section(predictions: Predictions) -> dict[str, Any]:
    """The reliability diagram and the coverage curve, with the figures that the page quotes."""
    confidence, right = np.nan_to_num(predictions.confidence).clip(0, 1), predictions.labels == predictions.predicted
    bins, cuts = reliability(confidence, right), coverage(confidence, right)
    found = [Mark(sure, hits / count, *accuracy_interval(hits, count)) for sure, hits, count in bins]
    diagram = [
        Series("answers, with a 95% interval", COLOURS[0], found, line=False),
        Series("as sure as it is right", COLOURS[-1], [Mark(end, end, end, end) for end in (0, 1)]),
    ]
    curve = [Series("", COLOURS[0], [Mark(cut.answered, *[cut.accuracy] * 3) for cut in cuts])]
    return {
        "charts": [
            chart("Reliability: accuracy against confidence", "confidence", diagram, True, TICKS),
            chart("Accuracy if it answers only when sure", "share of images answered", curve, True, TICKS),
        ],
        "confidence": confidence.mean(),
        "error": calibration_error(bins),
        "cut": next(cut for cut in cuts if cut.answered >= EXAMPLE_SHARE),
    }
