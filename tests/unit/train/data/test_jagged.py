import numpy as np
import torch

from aln_train.data.jagged import JaggedArray


def test_gather_segments_handles_empty_and_repeated_segments():
    array = JaggedArray.from_segment_ids(np.array([0, 0, 2]), 3, torch.device("cpu"), value=np.array([10, 11, 12]))
    segment_ids, columns = array.gather_segments(torch.tensor([2, 1, 0, 2]))
    assert segment_ids.tolist() == [0, 2, 2, 3]
    assert columns["value"].tolist() == [12, 10, 11, 12]
