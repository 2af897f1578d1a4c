"""The manual's ONNX program gives `predict`'s answers, however a table writes its values."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hpsearch import KerasClassifier, TableEncoder, TableModel
from hpsearch.export import export
from hpsearch.tables import ReadOptions, load_table

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"
N_ROWS = 120
RNG = np.random.default_rng(0)
STAMPS = pd.Series(pd.to_datetime(RNG.integers(1.5e9, 1.7e9, N_ROWS), unit="s"))
AMOUNTS = pd.Series(RNG.normal(size=N_ROWS) * 2000)
SECONDS = pd.Series(RNG.integers(2400, 6000, N_ROWS))


def with_gaps(texts, *gaps):
    return [*gaps, *texts[len(gaps) :]]


def with_comma(text):
    return text.translate(str.maketrans(".,", ",."))


def stopwatch(seconds):
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours}:{minutes:02}:{seconds % 60:02}" if hours else f"{minutes}:{seconds % 60:02}"


# By the kind that they are read as.
COLUMNS = {
    "date": {
        "compact": with_gaps(STAMPS.dt.strftime("%Y%m%d"), ""),
        "day first": with_gaps(STAMPS.dt.strftime("%d/%m/%Y"), " ", "n/a", "2020-01-02"),
        "month first": STAMPS.dt.strftime("%m/%d/%Y %I:%M %p"),
        "short year": (STAMPS - pd.DateOffset(years=60)).dt.strftime("%d.%m.%y"),
        "month name": STAMPS.dt.strftime("%b %d, %Y"),
        "japanese": [f"{each.year}年{each.month}月{each.day}日" for each in STAMPS],
        "zoned": with_gaps(STAMPS.dt.strftime("%Y-%m-%dT%H:%M:%S+09:00"), "2020-01-02 03:00"),
        "clock": with_gaps(STAMPS.dt.strftime("%H:%M"), ""),
        "afternoon": STAMPS.dt.strftime("%I:%M %p"),
        "stopwatch": SECONDS.map(stopwatch),
        "duration": pd.to_timedelta(SECONDS * 100, unit="s").map(str),
    },
    "number": {
        "label": with_gaps(AMOUNTS.map("{:.3e}".format), "", " ", "-", "#DIV/0!", "-999"),
        "dollars": [f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})" for x in AMOUNTS],
        "euros": AMOUNTS.map("{:,.2f} €".format).map(with_comma),
        "share": (AMOUNTS / 100).map("{:.1f}%".format),
        "area": AMOUNTS.abs().map("{:.1f} m²".format),
        "miles": (AMOUNTS.abs() * 10).map("{:,.0f} mi.".format),
        "views": [f"{x / 1000:.1f}M" if x > 1000 else f"{x:.0f}K" for x in AMOUNTS.abs()],
    },
    "text": {
        "title": [f"{'red' if at % 2 else 'blue'} model {at}" for at in range(N_ROWS)],
        "review": with_gaps(
            [
                f"{'cafe' + chr(0x301) if at % 2 else 'n/a tea'}\nand {at} more"
                for at in range(N_ROWS)
            ],
            *("", "N/A", "long " * 2000),
        ),
    },
    "category": {
        "note": RNG.choice(["a\tb", "two\nlines", "two\r\nmore\r\n", "全角\u3000空白", ""], N_ROWS),
        "code": RNG.choice(["007", "010", "NA", "None"], N_ROWS),
    },
}


@pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_manuals_program_gives_what_predict_gives(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    pd.DataFrame(COLUMNS[kind]).to_csv("data/penguins.csv", index=False)
    read = load_table("data/penguins.csv", ReadOptions(missing=("-999",)))
    network = KerasClassifier(neurons=[6], epochs=3, patience=None, random_state=0)
    model = TableModel(TableEncoder(formats=read.formats), network)
    model.fit(read.frame, np.arange(N_ROWS) % 2)
    assert model.needed_columns == dict.fromkeys(COLUMNS[kind], kind)
    export(model, "penguins.onnx")

    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    [program] = (block for block in blocks if "InferenceSession" in block)
    exec(program, found := {})
    assert_allclose(found["probabilities"], model.predict_proba(read.frame), rtol=1e-5)
    assert_array_equal(found["label"], model.predict(read.frame))
