"""Run the studies, and keep each one's table and summary in results/studies/."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import run_hpsearch
from hpsearch.runs.folder.files import CV_RESULTS, SUMMARY
from hpsearch.runs.request.search_file import named_searches, parse_toml

KEPT = Path(__file__).parents[1] / "results" / "studies"


def run_study(name: str, task: str) -> None:
    with TemporaryDirectory() as folder:
        usage = run_hpsearch(task, "--search", name, "--out", folder)
        (KEPT / name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(folder) / CV_RESULTS, KEPT / name / CV_RESULTS)
        summary = (Path(folder) / SUMMARY).read_text(encoding="utf-8")
        (KEPT / name / SUMMARY).write_text(
            summary.replace(f" --out {folder}", ""), encoding="utf-8"
        )
    print(f"{name}: {usage.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    for study, path in named_searches().items():
        search = parse_toml(path)
        if "data" in search and study in (sys.argv[1:] or [study]):
            run_study(study, search["task"])
