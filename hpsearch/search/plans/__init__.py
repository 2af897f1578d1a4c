"""Plans: what a search tries next, and which candidates it drops."""

from hpsearch.search.plans.adaptive import AdaptivePlan
from hpsearch.search.plans.listed import ListPlan, Plan, PlanRow, spread_over

__all__ = ["AdaptivePlan", "ListPlan", "Plan", "PlanRow", "spread_over"]
