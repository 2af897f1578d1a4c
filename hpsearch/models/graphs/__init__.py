"""A model as a graph of operations: what `TableModel.to_keras` and `hpsearch.export` are made of."""
