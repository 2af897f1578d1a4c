"""A new kind of column needs nothing but its classes and its entry in `KINDS`."""

import pickle
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import onnxruntime
import pandas as pd

from hpsearch import KerasRegressor, TableEncoder, TableModel
from hpsearch.description.features import Feature
from hpsearch.export import export
from hpsearch.features import KINDS
from hpsearch.features.kinds.base import ColumnKind, Encoding
from hpsearch.features.kinds.summaries import ColumnSummary, Finding


@dataclass(frozen=True)
class AngleEncoding(Encoding):
    full_turn: float
    width = 1

    def features(self, column):
        return [Feature(f"{column}_sin", column, "continuous")]

    def sine(self, angles):
        return np.sin(angles * (2 * np.pi / self.full_turn))

    def write(self, angles, out):
        out[0] = self.sine(angles)


@dataclass(frozen=True)
class AngleSummary(ColumnSummary):
    def findings(self, angles):
        return [Finding("has more than a full turn", 1.0)] if angles.max() > 360 else []


class AngleKind(ColumnKind):
    is_number = True
    read_as = "number"
    export_form = "angles, as float64 degrees"
    stored_types: ClassVar = {"angle": AngleEncoding, "angle_summary": AngleSummary}

    def suits(self, column):
        return column.dtype.kind == "f"

    def parse(self, column, missing):
        return column.to_numpy(float)

    def fit(self, columns, options):
        return dict.fromkeys(columns, AngleEncoding(360.0))

    def summarise(self, angles, encoding):
        return AngleSummary(len(angles), 0)

    def trace(self, inputs, encodings, missing):
        for name, encoding in encodings.items():
            yield encoding.sine(inputs.take([name])), [(name, 0)]


def test_a_new_kind_is_fitted_saved_checked_and_exported(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "angle", AngleKind())
    rows = pd.DataFrame({"wind": np.linspace(0, 360, 50), "size": np.linspace(1, 2, 50)})
    encoder = TableEncoder({"wind": "angle", "size": "number"})
    model = TableModel(encoder, KerasRegressor(epochs=2, random_state=0))
    model = pickle.loads(pickle.dumps(model.fit(rows, np.sin(np.radians(rows["wind"])))))
    assert model.encoder.schema_.names == ["wind_sin", "size"]
    assert model.check(rows.assign(wind=400.0)) == ["'wind' has more than a full turn."]

    export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(None, {name: rows[[name]].to_numpy() for name in rows})
    np.testing.assert_allclose(exported.ravel(), model.predict(rows), atol=1e-5)
