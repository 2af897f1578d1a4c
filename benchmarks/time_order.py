"""What `predict` gives for the later rows of tables in time order, beside default CatBoost."""

from benchmarks import ratios

if __name__ == "__main__":
    ratios.command("time", __doc__)()
