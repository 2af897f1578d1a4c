from xml.etree import ElementTree

import numpy as np
import pytest

from hpsearch.inspection.effects import Effect
from hpsearch.report import svg
from hpsearch.report.chart import Axis, Chart, Dots
from hpsearch.report.figures import model


def drawn(chart):
    return ElementTree.fromstring(svg.render(chart))


@pytest.mark.parametrize(
    ("scale", "values", "texts"),
    [
        ("linear", [-0.3, 0.3], ["−0.2", "0", "0.2"]),
        ("linear", [1e6, 3e6], ["1,000,000", "1,500,000", "2,000,000", "2,500,000", "3,000,000"]),
        ("linear", [0, 0, np.nan, np.inf], ["−0.05", "0", "0.05"]),
        ("whole", [1, 2], ["1", "2"]),
        ("percent", [0.08, 1], ["50%", "100%"]),
        ("log", [1e-4, 0.1], ["0.0001", "0.001", "0.01", "0.1"]),
        ("log", [1, 20], ["1", "2", "5", "10", "20"]),
    ],
)
def test_ticks_are_round_numbers_in_full(scale, values, texts):
    assert list(svg.AxisScale.fit(Axis(scale=scale), [values]).ticks(5).values()) == texts


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_dot_stands_at_the_ticks_of_its_values(scale):
    figure = drawn(Chart(Axis(scale=scale), Axis(), [Dots([1, 100, None, 500], [-7, -4, 0, 0])]))
    ticks = {text.text: text.attrib for text in figure.iter("text")}
    _, dot, _ = figure.iter("circle")
    assert (dot.get("cx"), dot.get("cy")) == (ticks["100"]["x"], ticks["−4"]["y"])


def test_a_date_s_effect_is_labelled_with_dates():
    days = np.array(["1969-12-01", "1970-01-30"], "datetime64[us]").astype(np.int64).tolist()
    chart = model.partial_dependence(Effect("day", "date", days, [[1], [2]]), ["y"], Axis())
    assert {"1969-12-01", "1970-01-30"} < {text.text for text in drawn(chart).iter("text")}
