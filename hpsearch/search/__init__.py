"""The three searches, the fit loop under them, and the ensemble of a search's fold models."""

from hpsearch.search.adaptive import AdaptiveSearchCV
from hpsearch.search.budget import TimeBudget
from hpsearch.search.ensembling import make_ensemble
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.progress import Progress
from hpsearch.search.searches import GridSearchCV, RandomizedSearchCV
from hpsearch.search.workers.connection import cluster

__all__ = [
    "AdaptiveSearchCV",
    "GridSearchCV",
    "Progress",
    "RandomizedSearchCV",
    "TimeBudget",
    "cluster",
    "fingerprint",
    "make_ensemble",
]
