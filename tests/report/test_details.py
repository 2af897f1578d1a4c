"""The numbers that a run works out for its report."""

import numpy as np


def test_the_winner_s_scores_by_length_peak_at_its_fold_scores(binary, regression):
    for folder in (binary, regression):
        details = folder.read_details()
        snapshots, winner = details.learning_curve.snapshots, details.candidates[0]
        scores, kept = np.array(snapshots.fold_scores), snapshots.kept
        assert snapshots.shares[kept] == winner.params["stop_at"]
        np.testing.assert_allclose(scores[:, kept], winner.fold_scores, rtol=1e-5)


def test_each_candidate_has_the_size_of_its_own_network(awkward):
    candidates = awkward.read_details().candidates
    by_width = sorted(candidates, key=lambda each: each.n_weights)
    assert by_width[0].params["neurons"] < by_width[-1].params["neurons"]
