"""A run's report: numbers, then figures, then one self-contained page."""

from hpsearch.report.page import write_report
