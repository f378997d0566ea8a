import numpy as np

from aln_schemas.artifacts.arrays import find_indices


def test_find_indices_marks_absent_ids():
    assert find_indices(np.array([7, -9, 8, 99, -3]), np.array([7, 20, -3])).tolist() == [0, -1, -1, -1, 2]


def test_find_indices_handles_empty_index():
    assert find_indices(np.array([7]), np.array([], np.int64)).tolist() == [-1]
