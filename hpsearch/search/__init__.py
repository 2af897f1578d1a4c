"""The three searches, the fit loop under them, and the ensemble of a search's fold models."""

from hpsearch.search.base import SearchCV
from hpsearch.search.budget import TimeBudget
from hpsearch.search.ensembling import Blend, Blender, BlendMember, OutOfFold, make_ensemble
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.progress import Progress
from hpsearch.search.results import CandidateResult, SearchResult
from hpsearch.search.searches import AdaptiveSearchCV, GridSearchCV, RandomizedSearchCV
from hpsearch.search.space import check_space, params_without_effect
from hpsearch.search.workers.connection import cluster
