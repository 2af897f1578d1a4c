"""Where fits run: threads, processes or a Dask cluster."""
