import numpy as np

from tests.support.users import create_users


def test_rewind_history_retains_attributes_and_older_events():
    users = create_users([[0.0]] * 3, [[(9, 1, 0, 0), (5, 0, 3, 1), (6, 0, 8, 2)], None, [(7, 0, 5, 0)]])

    rewound = users.take_rows(np.array([2, 1, 0])).rewind_history(5)

    assert rewound.segment_ids.tolist() == [2, 2]
    assert rewound.edges.tolist() == [(9, 1, 0, 0), (6, 0, 3, 2)]
    assert rewound.is_warm.tolist() == [False, False, True]
    assert users.edges["age"].tolist() == [0, 3, 8, 5]
