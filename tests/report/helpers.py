import html
import re

from hpsearch.metrics import Metric
from hpsearch.report.ranking import Ranking
from hpsearch.runs.folder.schemas import CandidateRecord

AWKWARD_COLUMNS = ["<script>alert(1)</script>", "$x^2$", "温度", "درجة الحرارة", r"a\$b & {{ c }}"]
AWKWARD_LABELS = ["=1+1", "_low", "007", r"$\oops$", "</svg><b>"]


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def titles(folder):
    """In the page's order. The ensemble's figures repeat those of the best estimator."""
    return list(dict.fromkeys(re.findall(r"<h3>(.*?)</h3>", page_of(folder))))


def figure_texts(folder):
    texts = re.findall(r"<(?:text[^>]*|li [^>]*><bdi)>([^<]*)<", page_of(folder))
    return set(map(html.unescape, texts))


def candidates(fold_scores, params=None, status=None, n_repeats=1):
    n = len(fold_scores)
    listed = zip(fold_scores, params or [{}] * n, status or ["finished"] * n, strict=True)
    records = [CandidateRecord(fold_scores=f, params=p, status=s) for f, p, s in listed]
    return Ranking(records, Metric("r2"), n_repeats)
