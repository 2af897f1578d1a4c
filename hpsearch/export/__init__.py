"""Writing a fitted model as a file that works without hpsearch."""

from hpsearch.export.exporting import export
