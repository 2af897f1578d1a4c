import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def houses():
    """Features, and a price that `noise` says nothing about."""
    rng, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "size": rng.uniform(30, 150, n),
            "heating": rng.choice(["gas", "oil"], n),
            "noise": rng.normal(size=n),
        }
    )
    return X, (3 * X["size"] + 100 * (X["heating"] == "gas")).to_numpy()
