"""Migrations of the JSON files in a run's folder."""

from typing import Any


def run_from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    return run


def summary_from_version_1(summary: dict[str, Any]) -> dict[str, Any]:
    return summary


def details_from_version_1(details: dict[str, Any]) -> dict[str, Any]:
    return details
