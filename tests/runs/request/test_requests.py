import numpy as np
import pytest
from sklearn.model_selection import ParameterSampler

from hpsearch import KerasRegressor
from hpsearch.runs.request.request import read_request
from hpsearch.runs.request.search_file import RangeTable, read_search
from hpsearch.runs.request.space import parse_params

SEARCH = """
data = "tables/mine.csv"
target = "price"
missing = [-200, "?"]
cv = 3
strategy = "grid"

[fixed]
activation = "tanh"

[[space]]
neurons = [[], [10], [20, 20]]
init_mode = ["none", "he_normal"]
scaling = ["none", "standard"]

[[space]]
hidden_layers = { low = 1, high = 3 }
learning_rate = { low = 1e-3, high = 1e-1, log = true, steps = 3 }
"""


def test_a_search_files_callbacks_are_looked_for_beside_it(tmp_path):
    (tmp_path / "s.toml").write_text('[fixed]\nepochs = 3\ncallbacks = "mine.py:stops"')
    fixed = read_search(str(tmp_path / "s.toml"), "regress").fixed
    assert fixed == {"epochs": 3, "callbacks": f"{tmp_path / 'mine.py'}:stops"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_search_file_is_read_and_flags_win(tmp_path, encoding):
    (tmp_path / "s.toml").write_text(SEARCH, encoding=encoding, newline="\r\n")
    request = read_request("regress", {"cv": 4}, str(tmp_path / "s.toml"), ["activation=elu"])
    settings = request.settings
    assert (settings.cv, settings.target, settings.missing) == (4, ("price",), ("-200", "?"))
    assert settings.data == str(tmp_path / "tables" / "mine.csv")
    assert request.space.fixed == {}
    assert request.space.listed() == [
        {
            "neurons": [[], [10], [20, 20]],
            "init_mode": [None, "he_normal"],
            "scaling": ["none", "standard"],
            "activation": ["elu"],
        },
        {"hidden_layers": [1, 2, 3], "learning_rate": [0.001, 0.01, 0.1], "activation": ["elu"]},
    ]


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_default_search_varies_what_it_promises(task):
    drawn = list(ParameterSampler(read_request(task, {}).space.distributions(), 20, random_state=0))
    promised = ["init_mode", "neurons", "dropout_rate", "activation", "L2_regularizer"]
    assert all(len({each[name] for each in drawn}) > 1 for name in [*promised, "learning_rate"])


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("flags", [{"order_by": "day"}, {"strategy": "grid"}])
def test_the_default_searches_pass_the_checks_that_a_run_skips(task, flags, tmp_path):
    (tmp_path / "s.toml").write_text("fixed.shuffle = true")  # any parameter brings them back
    checked = read_request(task, flags, str(tmp_path / "s.toml")).space
    assert checked.without({"shuffle"}) == read_request(task, flags).space


def test_the_default_search_gives_way_to_the_users_settings():
    flags = ["optimizer=sgd", "neurons=[8,4]", "epochs=9"]
    space = read_request("regress", {"time": 9}, None, flags).space
    for each in [space.fixed, *space.grids, *space.starts]:
        assert not {"optimizer__beta_2", "hidden_layers", "epoch_scale"} & set(each)
    assert {start["optimizer"] for start in space.starts} == {"sgd"}


@pytest.mark.parametrize(
    ("n_columns", "flags", "params", "expected"),
    [
        (20, {}, [], [False, True]),
        (19, {}, [], None),
        (20, {}, ["screen=false"], [False]),
        (20, {"strategy": "grid"}, [], None),
    ],
)
def test_the_default_search_tries_screening_on_many_columns(n_columns, flags, params, expected):
    space = read_request("classify", flags, None, params).suited_to(n_columns).space
    assert [grid.get("screen") for grid in space.grids] == [expected]


def test_a_grid_of_flags_holds_nothing_else():
    space = read_request("regress", {"strategy": "grid"}, None, ["neurons=8,16"]).space
    assert space.listed() == [{"neurons": [8, 16]}]


def test_param_flags_are_read_as_people_type_them():
    assert parse_params(["a = 1, 2.5,1e-3,", "b=True,false,'x'", "c=[],[relu, tanh],(4,2)"]) == {
        "a": [1, 2.5, 0.001],
        "b": [True, False, "x"],
        "c": [[], ["relu", "tanh"], [4, 2]],
    }


@pytest.mark.parametrize(
    ("table", "median"),
    [
        ({"low": 0.2, "high": 0.6}, 0.4),
        ({"low": 1e-4, "high": 1.0, "log": True}, 0.01),
        ({"low": 1, "high": 5}, 3),
        ({"low": 4, "high": 63, "log": True}, 16),
    ],
)
def test_ranges_are_drawn_evenly_on_their_scale(table, median):
    space = {"x": RangeTable.read("x", table).for_sampling()}
    drawn = np.array([each["x"] for each in ParameterSampler(space, 2000, random_state=0)])
    assert np.median(drawn) == pytest.approx(median, rel=0.2)
    assert [drawn.min(), drawn.max()] == pytest.approx([table["low"], table["high"]], rel=0.03)
    assert (drawn.dtype.kind == "i") == isinstance(table["low"], int)


def test_no_scaling_may_be_spelt_as_in_python():
    space = read_request("regress", {}, None, ["scaling=None,robust"]).space
    assert space.grids[0]["scaling"] == ["none", "robust"]


@pytest.mark.parametrize(("more", "stops"), [([], True), (["epochs=5"], False)])
def test_a_validation_split_alone_makes_the_default_search_stop_early(more, stops):
    space = read_request("regress", {}, None, ["validation_split=0.2", *more]).space
    given = {
        name: space.fixed[name] for name in space.fixed.keys() & {"patience", "weight_averaging"}
    }
    assert KerasRegressor(**given).parse_params({}).options.stops_early == stops


def test_a_start_is_the_base_with_its_own_differences(tmp_path):
    text = """
    start = [{ neurons = 8 }, { dropout_rate = 0.1, without = "neurons" }]
    start_base = { neurons = 4, epochs = 3 }
    space = { neurons = [2, 16] }
    """
    (tmp_path / "search.toml").write_text(text)
    starts = read_request("regress", {}, str(tmp_path / "search.toml")).space.starts
    assert starts == [{"neurons": 8, "epochs": 3}, {"epochs": 3, "dropout_rate": 0.1}]
