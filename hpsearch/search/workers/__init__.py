"""One fit, and where it runs. Processes and Dask are imported only by a search that uses them."""

from hpsearch.search.workers.local import Inline, Job, Threads, Workers

__all__ = ["Inline", "Job", "Threads", "Workers"]
