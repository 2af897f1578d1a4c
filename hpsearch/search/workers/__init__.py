"""One fit, and where it runs. Processes and Dask are imported only by a search that uses them."""
