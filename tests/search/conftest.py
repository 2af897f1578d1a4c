import pytest
from sklearn.datasets import make_classification, make_regression


@pytest.fixture(scope="session")
def classes():
    return make_classification(150, 6, n_informative=4, flip_y=0.05, random_state=0)


@pytest.fixture(scope="session")
def numbers():
    return make_regression(150, 5, noise=20, random_state=0)
