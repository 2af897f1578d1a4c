"""Each figure draws on the axes that it is given, for the page and for `hpsearch.plots`."""
