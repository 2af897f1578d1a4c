"""The command line's error on tables with text, beside default CatBoost's and AutoGluon's."""

from benchmarks import ratios

if __name__ == "__main__":
    ratios.command("text", __doc__)()
