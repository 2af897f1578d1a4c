"""From a file to columns of cells: delimited text, workbooks and Parquet."""
