"""Draws report.png from a run. Run it as `python docs/images/report.py RUN`. It needs Chromium."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1120, "height": 1380}, device_scale_factor=1.5)
    page.goto(Path(sys.argv[1], "report.html").resolve().as_uri())
    page.screenshot(path=Path(__file__).with_suffix(".png"))
