"""A model as a graph of operations, for `TableModel.to_keras` and `hpsearch.export`."""
