import numpy as np
import pandas as pd
import pytest

from bqcp import InputError, three_way_split


def split(count, **settings):
    parts = [rows for (rows,) in three_way_split(np.arange(count), **settings)]
    assert sorted(np.concatenate(parts)) == list(range(count))
    return parts


def test_a_seed_gives_the_plain_shuffle():
    assert np.concatenate(split(50, rng=3)).tolist() == [*np.random.default_rng(3).permutation(50)]


def test_groups_stay_whole_and_in_their_order(rng):
    groups = rng.choice(40, 900, p=rng.dirichlet([3] * 40)).astype(str)
    parts = split(900, groups=groups, rng=0)
    assert [len(set(groups[rows])) for rows in parts] == [20, 10, 10]
    for rows in parts:
        same = groups[rows[1:]] == groups[rows[:-1]]
        assert (~same).sum() == len(set(groups[rows])) - 1
        assert (np.diff(rows)[same] > 0).all()


def test_a_large_group_is_as_likely_in_calibration_as_in_test():
    groups = [0] * 50 + list(range(1, 8))
    found = [[0 in rows for rows in split(57, groups=groups, rng=seed)] for seed in range(400)]
    assert np.mean(found, axis=0) == pytest.approx([0.5, 0.25, 0.25], abs=3 * 0.025)


@pytest.mark.parametrize("repeats", [1, 3])
def test_each_stratum_is_divided_to_within_one(repeats):
    totals = np.array([203, 9, 4, 1])
    labels = np.repeat(np.repeat(range(4), totals), repeats)
    groups = np.arange(len(labels)) // repeats if repeats > 1 else None
    counts = []
    for seed in range(100):
        parts = split(len(labels), stratify=labels, groups=groups, rng=seed)
        counts.append([np.bincount(labels[rows], minlength=4) / repeats for rows in parts])
    error = counts - np.outer([0.5, 0.25, 0.25], totals)
    assert abs(error).max() < 1
    assert abs(error.mean(axis=0)).max() < 4 * 0.05  # standard errors


def test_times_cut_between_steps_and_sort_each_part(rng):
    times = pd.Series(rng.permutation(np.repeat(pd.date_range("2025-01-01", periods=21), 5)))
    parts = split(105, times=times, sizes=(3, 1, 1))
    assert [len(rows) for rows in parts] == [65, 20, 20]
    assert times[np.concatenate(parts)].is_monotonic_increasing


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [1, 1, 2, 2]}, "distinct groups are too few"),
        ({"times": [1, 1, 1, 2]}, "distinct times are too few"),
        ({"groups": [1, 2, 3]}, "groups has 3"),
        ({"times": [1, 2, 3]}, "times has 3"),
        ({"stratify": [1, 2, None, 1]}, "stratify is missing in row 2"),
        ({"groups": [1, 1, 2, 3], "stratify": list("abab")}, "changes within a group in row 1"),
        ({"groups": range(4), "times": range(4)}, "leaves nothing"),
        ({"groups": pd.Series(range(4))[::-1]}, "another order"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        three_way_split(pd.Series(range(4)), **settings)
