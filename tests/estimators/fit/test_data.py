import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpsearch import KerasRegressor
from hpsearch.estimators.fit.data import validation_folds, validation_mask


@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), min_size=1, max_size=40),
    share=st.floats(0.01, 0.99),
    last=st.booleans(),
    grouped=st.booleans(),
)
def test_every_class_keeps_a_training_row_and_every_group_stays_whole(rows, share, last, grouped):
    classes, groups = np.array(rows).T
    held = validation_mask(classes, groups if grouped else None, share, last, seed=0)
    assert set(classes[~held]) == set(classes)
    assert not (grouped and set(groups[held]) & set(groups[~held]))


def test_a_draw_is_stratified_and_seeded():
    classes = np.repeat([0, 1, 2], [100, 50, 10])
    first, again, other = (validation_mask(classes, None, 0.2, False, seed) for seed in (1, 1, 2))
    assert np.bincount(classes[first]).tolist() == [20, 10, 2]
    assert first.tolist() == again.tolist() != other.tolist()


def test_the_last_rows_are_held_out_singly_or_in_whole_groups():
    X, y = np.zeros((10, 1)), np.arange(10.0)
    settings = {"neurons": [], "learning_rate": 0, "epochs": 1, "scale_target": False}
    wrapper = KerasRegressor(validation_split=0.25, validation_rows="last", loss="mae", **settings)
    # The network gives zero, so the loss is the mean of the rows that are held out.
    assert wrapper.fit(X, y).history_["val_loss"] == [8]
    assert wrapper.fit(X, y, groups=list("cccbbbaaaa")).history_["val_loss"] == [7.5]


def test_folds_cover_each_row_once_and_keep_groups_whole_and_classes_even():
    groups = np.arange(60) // 2
    classes = (groups < 10).astype(int)
    masks = np.array(validation_folds(classes, groups, 5, seed=0))
    assert (masks.sum(axis=0) == 1).all() and (masks[:, ::2] == masks[:, 1::2]).all()
    assert [np.bincount(classes[mask]).tolist() for mask in masks] == [[8, 4]] * 5


@pytest.mark.parametrize(
    ("visits", "epochs", "n_rows"), [(50, 1, 50), (340, 2, 170), (420, 2, 200), (1900, 10, 200)]
)
def test_row_visits_set_the_epochs_and_the_sample(visits, epochs, n_rows):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = KerasRegressor(row_visits=visits, patience=None, batch_size=10).fit(X, X[:, 0])
    assert len(model.history_["loss"]) == epochs
    assert model.fitted_.optimizer_state["step"] == epochs * n_rows / 10
