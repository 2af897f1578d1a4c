from types import SimpleNamespace

import numpy as np

from hpsearch.runs.time_order import equal_blend


def blend_of(*errors):
    """Each candidate's errors are by snapshot and fold, the best candidate's first."""
    leaders = []
    for row, each in enumerate(errors):
        scores = -np.array(each, float).T
        best = int(np.nanargmax(scores.mean(axis=0)))
        leaders.append(
            SimpleNamespace(
                row=row, snapshot=best, snapshot_scores=scores, fold_scores=scores[:, best]
            )
        )
    data = SimpleNamespace(folds=[(np.arange(100 * k), None) for k in range(1, 6)])
    return equal_blend(SimpleNamespace(leaders=leaders, best=leaders[0], data=data))


BEST = np.array([10, 12, 9, 11, 10])
NOISE = np.array([2, -1, 1, -1, 1])


def test_candidates_that_the_folds_cannot_tell_from_the_best_get_equal_weights():
    steadily_worse, exploding = BEST + 1 + NOISE / 10, BEST + np.array([0, 0, 900, 0, 0])
    blend = blend_of([BEST], [BEST + NOISE], [steadily_worse], [exploding])
    assert blend == {(0, 0): 0.5, (1, 0): 0.5}


def test_the_latest_folds_count_most():
    bad_at_first, bad_at_last = BEST + np.array([[30, 0, 0, 0, 0], [0, 0, 0, 0, 30]])
    assert blend_of([BEST], [bad_at_first], [bad_at_last]).keys() == {(0, 0), (1, 0)}


def test_members_train_somewhat_longer_unless_that_is_clearly_worse():
    assert blend_of([BEST + 5, BEST, *[BEST + NOISE] * 4]) == {(0, 3): 1}
    assert blend_of([BEST, BEST + NOISE, BEST + 3]) == {(0, 1): 1}
    assert blend_of([BEST, BEST * np.nan]) == {(0, 0): 1}
