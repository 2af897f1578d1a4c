"""A model as a graph of operations, for `to_keras` and `hpsearch.export`."""
