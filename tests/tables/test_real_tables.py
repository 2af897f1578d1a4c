import numpy as np
import pytest

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.features import leakage_warnings, missing_code_warnings, plan_columns

# Shape, columns left out, target, whether it is a class, and the columns that give it away.
TABLES = {
    "ENB2012_data.xlsx": ((768, 10), [], "Y1", False, []),
    "Building_Heating_Load.csv": ((768, 11), [], "Binary Classes", True, ["Heating Load"]),
    "Folds5x2_pp.xlsx": ((9568, 5), [], "PE", False, []),
    "Concrete_Data.xls": ((1030, 9), [], None, False, []),
    "housing.csv": ((506, 8), [], "VALUE", False, []),
    "titanic_train.csv": (
        (891, 12),
        ["PassengerId", "Cabin"],
        "Survived",
        True,
        [],
    ),
    "bank.csv": ((4521, 17), [], "y", True, []),
    "AirQualityUCI.csv": ((9357, 15), [], "C6H6(GT)", False, ["PT08.S2(NMHC)"]),
    "SeoulBikeData.csv": ((8760, 14), [], None, False, []),
    "pima-indians-diabetes.csv": ((768, 9), [], None, True, []),
    "glass.csv": ((214, 10), [], None, True, []),
    "adult-train.csv": ((32561, 15), [], None, True, []),
    "auto-mpg.csv": ((398, 9), [], "mpg", False, []),
    "airfoil_self_noise.dat": ((1503, 6), [], None, False, []),
    "penguins.csv": ((344, 8), [], "species", True, []),
    "california_housing.csv": ((20640, 10), [], "median_house_value", False, []),
    "bike_day.csv": ((731, 16), ["instant"], "cnt", False, ["casual", "registered"]),
    "insurance.csv": ((1338, 7), [], "charges", False, []),
}


@pytest.mark.parametrize("name", TABLES)
def test_read_plan_and_encode(name, real_tables):
    shape, dropped, target, classify, suspects = TABLES[name]
    frame = read_table(real_tables / name)
    assert frame.shape == shape
    features = frame.sample(frac=0.8, random_state=0)
    y = features.pop(target or frame.columns[-1])
    plan = plan_columns(features)
    assert list(plan.dropped) == dropped
    warned = " ".join(leakage_warnings(features, y, plan.used, classify))
    assert [column for column in features if repr(column) in warned] == suspects
    inputs = TableEncoder(plan.used).fit(features).transform(frame)
    assert np.abs(inputs).max() <= 9  # which a value 100,000 interquartile ranges out becomes


def test_ragged(real_tables):
    with pytest.raises(InputError, match="line 34"):
        read_table(real_tables / "auto-mpg_ragged.csv")


def test_code_for_missing(real_tables):
    path = real_tables / "AirQualityUCI.csv"
    (warning,) = missing_code_warnings(read_table(path))
    assert "--missing -200" in warning
    assert not missing_code_warnings(read_table(path, missing=["-200"]))
