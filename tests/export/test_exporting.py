"""An exported file gives what `predict` gives, from raw columns."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import keras
import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hpsearch import (
    InputError,
    KerasClassifier,
    KerasRegressor,
    TableEncoder,
    TableModel,
    read_table,
)
from hpsearch.export import export
from hpsearch.features import KINDS
from hpsearch.features.encoder import stored_types
from hpsearch.models import EnsembleClassifier, EnsembleRegressor, load_model
from hpsearch.tables import ReadOptions, load_table
from tests.export import runtimes
from tests.export.runtimes import raw_inputs, run

pytestmark = pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
SMALL = {"neurons": [6], "epochs": 3, "patience": None, "random_state": 0}
N_ROWS = 600


def table(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "offset": 1e9 + rng.normal(size=N_ROWS),
            "size/m²": rng.lognormal(sigma=4, size=N_ROWS),
            "colour": rng.choice(["red", "Dark blue", "grün", "[UNK]"], N_ROWS),
            "shop": [f"s{number}" for number in rng.integers(160, size=N_ROWS).clip(40)],
            "sold": pd.to_datetime(rng.integers(1.6e12, 1.7e12, N_ROWS), unit="ms"),
            "day": pd.to_datetime(rng.integers(18_000, 19_000, N_ROWS), unit="D"),
            "opens": pd.to_timedelta(rng.integers(24, size=N_ROWS), unit="h"),
            "is new": rng.random(N_ROWS) < 0.5,
        }
    )
    for name in ("size/m²", "colour", "sold"):
        frame[name] = frame[name].mask(rng.random(N_ROWS) < 0.1)
    return frame


X = table(0)
PRICE = np.exp(X["offset"] - 1e9) + X["is new"]
GRADE = pd.Series(np.array(["a", "b", "c"])[np.arange(N_ROWS) % 3])
NUMBERS = ["offset", "size/m²"]
NEW = table(1).head(80).astype({"is new": object})
NEW.iloc[0] = None
NEW.loc[1:6, "colour"] = ["unseen", "RED", " red", "dark blue", "NA", "Grün"]
NEW.loc[7:8, "is new"] = ["1", "FALSE"]
NEW.loc[9, ["shop", "offset"]] = "unseen", 1e9 + 1e4


def fitted(y, encoder=(), rows=slice(None), columns=X.columns, **params):
    wrapper = KerasRegressor if np.asarray(y).dtype == float else KerasClassifier
    model = TableModel(TableEncoder(**dict(encoder)), wrapper(**SMALL | params))
    return model.fit(X[columns][rows], y[rows])


def ensemble(*members, classes=None):
    model = EnsembleRegressor() if classes is None else EnsembleClassifier()
    shares = np.arange(1, len(members) + 1)
    model.members_, model.weights_ = members, shares / shares.sum()
    if classes is not None:
        model.classes_ = np.array(classes)
    return model


def onnx_outputs(model, frame, folder):
    export(model, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return run(folder / "model.onnx", raw_inputs(frame, model.needed_columns))


def properties(path):
    return {each.key: json.loads(each.value) for each in onnx.load(path).metadata_props}


@pytest.fixture(scope="module")
def regressor():
    return ensemble(
        fitted(PRICE, {"max_one_hot": 8}, embedding="both", embedding_bins=256, log_target=True),
        fitted(PRICE, {"bins": 4}, slice(500)),
        fitted(PRICE, {"screen": True, "scaling": "standard"}),
    )


@pytest.fixture(scope="module")
def classifier():
    return ensemble(
        fitted(GRADE, {"max_one_hot": 2}, embedding="piecewise_linear"),
        fitted(GRADE, rows=GRADE != "b"),
        classes=["a", "b", "c"],
    )


def test_the_models_of_these_tests_hold_every_encoding(regressor):
    encodings = [e for model in regressor.members_ for e in model.encoder.encodings_.values()]
    held = {type(part) for each in encodings for part in (each, getattr(each, "common", each))}
    tested_apart = {*KINDS["text"].stored_types.values()}
    tested_apart |= {stored_types()[name] for name in ("steps", "label_inputs", "pairs")}
    assert held == {k for name, k in stored_types().items() if "summary" not in name} - tested_apart


def test_both_formats_match_predict_without_hpsearch(regressor, classifier, tmp_path):
    jobs = []
    for name, model in {"price": regressor, "grade": classifier}.items():
        for suffix in ("onnx", "keras"):
            export(model, path := tmp_path / f"{name}.{suffix}")
            jobs.append((str(path), raw_inputs(NEW, model.needed_columns)))
    command = [sys.executable, "-I", runtimes.__file__, tmp_path / "outputs"]
    subprocess.run(command, input=pickle.dumps(jobs), check=True)
    outputs = pickle.loads((tmp_path / "outputs").read_bytes())
    [price], [keras_price], [label, probabilities], [keras_probabilities] = outputs
    for found in (price, keras_price):
        assert_allclose(found, regressor.predict(NEW)[:, None], rtol=1e-5)
    for found in (probabilities, keras_probabilities):
        assert_allclose(found, classifier.predict_proba(NEW), rtol=1e-5)
    assert_array_equal(label, classifier.predict(NEW))


def test_onnx_is_written_without_tensorflow(classifier, tmp_path):
    joblib.dump(classifier, tmp_path / "model.joblib")
    program = (
        "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None\n"
        "from hpsearch.cli import main; main(['export', 'model.joblib', '--out', 'model.onnx'])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"seconds since 1970 in UTC with NaN for a missing value: sold, day" in done.stdout
    written = properties(tmp_path / "model.onnx")
    assert written["classes"] == ["a", "b", "c"]
    assert written["columns"]["shop"] == "category"
    assert written["units"]["sold"] == "seconds since 1970"


@pytest.mark.parametrize("n_rows", [0, 1])
def test_onnx_takes_any_number_of_rows(regressor, n_rows, tmp_path):
    [found] = onnx_outputs(regressor, NEW.head(n_rows), tmp_path)
    assert_allclose(found, regressor.predict(NEW)[:n_rows, None], rtol=1e-5)


@pytest.mark.parametrize(("classes", "positive"), [([3, 7], 3), ([False, True], True)])
def test_the_label_keeps_its_type_and_follows_the_threshold(classes, positive, tmp_path):
    model = fitted(np.array(classes)[np.arange(N_ROWS) % 2])
    probabilities = model.predict_proba(NEW)
    model.positive_class = positive
    model.threshold = float(np.quantile(probabilities[:, classes.index(positive)], 0.8))
    label, found = onnx_outputs(model, NEW, tmp_path)
    assert_array_equal(label, model.predict(NEW), strict=True)
    assert (label == positive).sum() == 16
    assert_allclose(found, probabilities, rtol=1e-5)
    assert properties(tmp_path / "model.onnx")["threshold"] == model.threshold


def test_several_labels_per_row(tmp_path):
    model = fitted(np.random.default_rng(0).integers(2, size=(N_ROWS, 3)))
    label, probabilities = onnx_outputs(model, NEW, tmp_path)
    assert_array_equal(label, model.predict(NEW))
    assert_allclose(probabilities, model.predict_proba(NEW), rtol=1e-5)


def test_several_targets_keep_their_lower_bounds(tmp_path):
    model = fitted(np.column_stack([X["offset"] - 1e9] * 2))
    model.lower_bounds = np.array([0, -np.inf])
    [found] = onnx_outputs(model, NEW, tmp_path)
    assert found[:, 0].min() == 0 > found[:, 1].min()
    assert_allclose(found, model.predict(NEW), rtol=1e-5)


def test_a_keras_file_of_numbers_takes_one_matrix_and_gives_one_probability(tmp_path):
    model, new = fitted(X["is new"], {"bins": 3}, columns=NUMBERS), NEW[NUMBERS]
    said = export(model, tmp_path / "model.keras")
    assert "missing value: offset, size/m²." in said and "digits that matter in: offset." in said
    found = keras.saving.load_model(tmp_path / "model.keras")(new.to_numpy())
    assert_allclose(found, model.predict_proba(new)[:, 1:], rtol=1e-5)


def test_keras_refuses_one_number_for_a_column_that_it_would_round(tmp_path):
    model = fitted(PRICE, columns=["offset", "sold", "day", "opens"])
    path = tmp_path / "model.keras"
    assert "Keras rounds: offset, sold." in export(model, path)
    new = NEW.assign(day=NEW["day"] + pd.Timedelta(days=30 * 365))  # past what float32 holds
    inputs = raw_inputs(new, model.needed_columns)
    assert_allclose(run(path, inputs)[0][:, 0], model.predict(new), rtol=1e-5)
    with pytest.raises(ValueError, match=r"expected (shape=\(None, 2\)|axis -1 .* value 2)"):
        keras.saving.load_model(path).predict(inputs, verbose=0)


@pytest.mark.parametrize("differences", [0, 1])
def test_a_small_difference_of_two_columns_needs_their_digits(differences, tmp_path):
    start, length = np.random.default_rng(0).normal([[40], [0]], [[0.03], [0.001]], (2, 100))
    trips = pd.DataFrame({"start": start, "end": start + length})
    network = KerasRegressor(neurons=[4], epochs=1, differences=differences)
    usage = export(TableModel(TableEncoder(), network).fit(trips, length), tmp_path / "model.keras")
    assert ("float32" in usage) == bool(differences)


@pytest.mark.parametrize("suffix", ["onnx", "keras"])
def test_a_label_is_known_in_any_case_and_spacing(suffix, tmp_path):
    spellings = {
        "Dark blue": ["dARK   bLUE", "   dark blue.  ", "Dark\xa0blue", "\tdark \r\n\tblue\n"],
        "blue dark": ["Blue Dark", "blue\tdark", "blue\ndark", "blue\u3000dark"],
        "Île d'Yeu": ["ÎLE D’YEU", " île  d'yeu", "I\u0302le d'Yeu"],
        "Aa": ["  Aa   "],
        "aa": ["aa  "],
        "7": ["007", " 7.00 "],
        "": ["   ", "  NA", "\t\n"],
        "unseen": [
            "dark",
            "dark blue sea",
            "darkblue",
            "AA",
            "Na",
            "70",
            "a b c d e f",
            "dark\nblue\nsea",
        ],
    }
    labels = pd.DataFrame({"label": list(spellings)[:-1] * 5})
    model = TableModel(TableEncoder(), KerasRegressor(**SMALL)).fit(labels, np.arange(35.0))
    usual = pd.DataFrame({"label": [label for label, odd in spellings.items() for _ in odd]})
    odd = pd.DataFrame({"label": [text for each in spellings.values() for text in each]})
    export(model, path := tmp_path / f"model.{suffix}")
    [found] = run(path, raw_inputs(odd, model.needed_columns))
    assert len(set(model.predict(usual))) == len(spellings)
    assert_allclose(found[:, 0], model.predict(usual), rtol=1e-5)
    assert_allclose(found[:, 0], model.predict(odd), rtol=1e-5)


@pytest.mark.filterwarnings("error:When providing `inputs` as a dict")
def test_a_keras_file_takes_a_dict_of_flat_columns_of_any_name(tmp_path):
    keras.backend.clear_session()  # so that the first layer is named "dense"
    names = {"colour": "dense", "size/m²": "add", "is new": "is new"}
    rows, new = (frame[list(names)].rename(columns=names) for frame in (X, NEW))
    model = TableModel(TableEncoder(), KerasRegressor(**SMALL)).fit(rows, PRICE)
    assert "float32" not in export(model, tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    columns = {name: x.ravel() for name, x in raw_inputs(new, model.needed_columns).items()}
    for found in (loaded(columns), loaded.predict(columns, verbose=0)):
        assert_allclose(found[:, 0], model.predict(new), rtol=1e-4)


def test_a_bare_wrapper_scales_and_clips_its_inputs(tmp_path):
    rows, new = X[NUMBERS].dropna(), NEW[NUMBERS].dropna()
    model = KerasRegressor(**SMALL).fit(rows, PRICE[rows.index])
    model.fitted_.input_scaling = model.fitted_.input_scaling._replace(clip=np.array([1.0, 2.0]))
    export(model, tmp_path / "model.onnx")
    [found] = run(tmp_path / "model.onnx", raw_inputs(new, dict.fromkeys(NUMBERS, "number")))
    assert_allclose(found[:, 0], model.predict(new), rtol=1e-5)


@pytest.mark.parametrize("suffix", ["onnx", "keras"])
def test_a_bare_wrapper_gives_nan_for_a_row_that_lacks_a_value(suffix, tmp_path):
    rows = X[NUMBERS].dropna()
    model = KerasRegressor(**SMALL, embedding="piecewise_linear").fit(rows, PRICE[rows.index])
    expected = model.predict(rows)
    said = export(model, path := tmp_path / f"model.{suffix}")
    assert "a row with NaN gives NaN" in said and "NaN for a missing" not in said
    [found] = run(path, raw_inputs(X, dict.fromkeys(NUMBERS, "number")))
    assert_allclose(found[:, 0], pd.Series(expected, rows.index).reindex(X.index), rtol=1e-5)
    assert_array_equal(model.predict(rows), expected)


def test_a_bare_wrapper_keeps_the_digits_of_nearly_equal_columns(tmp_path):
    start, length = np.random.default_rng(0).normal(size=(2, 100))
    trips = pd.DataFrame({"start": start, "end": start + length / 1000})
    model = KerasRegressor(**SMALL, differences=1).fit(trips, 10 + length)
    export(model, path := tmp_path / "model.onnx")
    [found] = run(path, raw_inputs(trips, dict.fromkeys(trips, "number")))
    assert_allclose(found[:, 0], model.predict(trips), rtol=1e-9)


def test_a_threshold_is_stated_for_the_probability_that_keras_gives(tmp_path):
    model = fitted(np.where(X["is new"], "fraud", "ok"), columns=NUMBERS)
    model.positive_class = "fraud"
    model.threshold = float(np.quantile(model.predict_proba(NEW)[:, 0], 0.8))
    said = export(model, path := tmp_path / "model.keras")
    assert "It gives the probability of ok." in said
    limit = re.search(r"The label is fraud where the probability of ok is (\S+) or less", said)[1]
    [found] = run(path, raw_inputs(NEW, model.needed_columns))
    assert_array_equal(found[:, 0] <= float(limit), model.predict(NEW) == "fraud")


def adverts(seed):
    rng = np.random.default_rng(seed)
    words = np.array(
        ["Great", "POOR", "größe", "Île", "很好", "不好", *(f"w{c}x" for c in "abcdefgh")]
    )
    picked, miles = rng.choice(words, (N_ROWS, 5)), rng.integers(1, 30, N_ROWS) * 1500
    frame = pd.DataFrame(
        {
            "review": [rng.choice([" ", ",\n", "\t"]).join(row) for row in picked],
            "noise": [" ".join(row) for row in rng.choice(words, (N_ROWS, 5))],
            "use": [f"{each:,} mi. in {each % 7} years" for each in miles],
        }
    )
    price = 50 + (picked == "Great").sum(axis=1) - (picked == "不好").sum(axis=1) - miles / 1e4
    return frame.mask(rng.random(frame.shape) < [0.05, 0, 0.05]), price


@pytest.mark.parametrize("suffix", ["onnx", "keras"])
def test_text_is_taken_raw_by_one_network_and_by_an_ensemble(suffix, tmp_path):
    (rows, price), (new, _) = adverts(0), adverts(1)
    new.loc[:3, "review"] = ["", "GREAT!!! gReat GRÖSSE 语", "great " * 2000, "unknown words only"]
    new.loc[:3, "use"] = ["N.V.", "-7.5", "1e-05 or 2", " 3,000 MI. in 4\nyears"]
    members = [
        TableModel(TableEncoder(), KerasRegressor(**SMALL, embedding="both")).fit(
            rows[at], price[at]
        )
        for at in (slice(100), slice(100, None))
    ]
    review, use = (members[1].encoder.encodings_[name] for name in ("review", "use"))
    assert {"great", "不 好"} < set(review.terms) and len(use.numbers) == 2 and use.labels
    assert "noise" not in members[1].used_columns
    for model in members[1], ensemble(*members):
        said = export(model, path := tmp_path / f"model.{suffix}")
        assert 'text, as strings with "" for a missing value: review, noise, use' in said
        [found] = run(path, raw_inputs(new, model.needed_columns))
        assert_allclose(found[:, 0], model.predict(new), rtol=1e-6)


def test_a_plain_pipeline_of_categories_only(tmp_path):
    model = make_pipeline(TableEncoder(), KerasRegressor(**SMALL)).fit(X[["colour"]], PRICE)
    export(model, str(tmp_path / "new" / "model.onnx"))
    [found] = run(tmp_path / "new" / "model.onnx", raw_inputs(NEW, {"colour": "category"}))
    assert_allclose(found[:, 0], model.predict(NEW), rtol=1e-5)


def logits(meta):
    model = keras.Sequential([keras.Input((meta["n_features_in_"],)), keras.layers.Dense(3)])
    model.compile("adam", keras.losses.CategoricalCrossentropy(from_logits=True))
    return model


def test_logits_become_probabilities(tmp_path):
    model = TableModel(TableEncoder(), KerasClassifier(logits, epochs=1)).fit(X, GRADE)
    assert model.network.fitted_.link == "softmax"
    assert_allclose(onnx_outputs(model, NEW, tmp_path)[1], model.predict_proba(NEW), rtol=1e-5)


def test_columns_may_have_any_name_and_the_users_codes_for_missing(saved, tmp_path):
    lines = [f"{at % 7 or -200},{at % 5}%,{['x', 'y', 'gone'][at % 3]}" for at in range(30)]
    path = saved("\n".join(["label,_0,probabilities", *lines]))
    read = load_table(path, ReadOptions(missing=("-200", "gone")))
    model = TableModel(TableEncoder(formats=read.formats), KerasClassifier(**SMALL))
    model.fit(read.frame, GRADE[:30])
    said = export(model, tmp_path / "model.onnx")
    assert "'label' is named 'label_input'" in said and "12% as 0.12 in: _0" in said
    inputs = {
        "label_input": np.array([[-200.0], [2.0]]),
        "_0": np.array([[0.01], [0.02]]),
        "probabilities_input": np.array([["y"], ["gone"]], object),
    }
    new = read_table(saved("label,_0,probabilities\n,1%,y\n2,2%,\n", "new.csv"))
    assert_allclose(run(tmp_path / "model.onnx", inputs)[1], model.predict_proba(new), rtol=1e-5)


def test_members_share_their_encoder(tmp_path):
    members = [fitted(PRICE, random_state=seed) for seed in range(3)]
    export(ensemble(*members), tmp_path / "model.onnx")
    operators = [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    assert (operators.count("StringNormalizer"), operators.count("Sin")) == (3, 1)
    assert operators.count("Gemm") == 6


@pytest.mark.parametrize(
    ("saved_as", "suffix"),
    [
        *((f"{run_name}/ensemble", "onnx") for run_name in ("classify", "label-means", "screen")),
        ("regress/best_estimator", "onnx"),
        ("label-means/ensemble", "keras"),
        ("screen/ensemble", "keras"),
        ("builder/best_estimator", "keras"),
    ],
)
def test_a_model_of_version_1_gives_what_it_did(saved_as, suffix, tmp_path):
    model = load_model(FORMAT_1 / f"{saved_as}.joblib")
    expected = pd.read_csv(FORMAT_1 / f"{saved_as}.expected.csv")
    file = "table.csv" if saved_as.startswith(("classify", "regress")) else "rentals.csv"
    rows = read_table(FORMAT_1 / file).head(len(expected))
    export(model, path := tmp_path / f"model.{suffix}")
    found = run(path, raw_inputs(rows, model.needed_columns))[-1]
    outputs = expected.filter(like="predicted" if model.classes is None else "proba_")
    assert_allclose(found, outputs, rtol=1e-4)


def unusual(meta):
    inputs = keras.Input((meta["n_features_in_"],))
    outputs = keras.layers.Dense(1, "sigmoid")(keras.layers.UnitNormalization()(inputs))
    model = keras.Model(inputs, outputs, name="same_name")
    model.compile("adam", "binary_crossentropy")
    return model


def test_a_model_that_only_keras_can_run_is_exported_to_keras_only(tmp_path):
    y = np.arange(N_ROWS) % 2
    members = [
        TableModel(TableEncoder(), KerasClassifier(unusual, epochs=1)).fit(X[["colour", "day"]], y)
        for _ in range(2)
    ]
    model = ensemble(*members, classes=[0, 1])
    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(InputError, match=r"only Keras can run\. Give --out a name .* \.keras"):
        export(model, tmp_path / "model.onnx", overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    export(model, tmp_path / "model.keras")
    [found] = run(tmp_path / "model.keras", raw_inputs(NEW, model.needed_columns))
    assert_allclose(found, model.predict_proba(NEW)[:, 1:], rtol=1e-5)


class Rounding(KerasRegressor):
    def predict(self, X):
        return super().predict(X).round()


class Hooked(KerasRegressor):
    target_encoder = property(lambda self: StandardScaler())


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (Rounding(), "model.onnx", "Rounding has an encoder or a predict of its own"),
        (Hooked(), "model.keras", "Hooked has an encoder or a predict of its own"),
        (KerasRegressor(), "model.h5", r"ends in \.onnx or \.keras"),
        (TableModel(TableEncoder(), KerasRegressor()), "model.onnx", "never fitted"),
        (EnsembleRegressor(), "model.onnx", "never fitted"),
        (TableModel(TableEncoder(), Ridge()), "model.keras", "holds a Ridge"),
        (make_pipeline(StandardScaler(), KerasRegressor()), "model.onnx", "holds a StandardScaler"),
    ],
)
def test_refusals(model, name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_members_must_agree_on_a_columns_kind(tmp_path):
    members = [fitted(PRICE, {"kinds": {"is new": kind}}) for kind in ("number", "category")]
    with pytest.raises(InputError, match="reads 'is new' as a number, and another as a category"):
        export(ensemble(*members), tmp_path / "model.onnx")
