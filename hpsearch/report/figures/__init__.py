"""Each figure as a `Chart`, which the page draws as SVG and `hpsearch.plots` with matplotlib."""
