import io

import pyarrow as pa

from aln_jobs.delivery.csv_writer import write_csv


def test_write_csv_escapes_only_formulas():
    file = io.StringIO()

    escaped_count = write_csv(pa.table({"id": ["=1+1", "@SUM(A1)", "-x7", "+4479"], "rank": [-1, 2, 3, 4]}), file)

    assert file.getvalue().splitlines() == ["id,rank", "'=1+1,-1", "'@SUM(A1),2", "-x7,3", "+4479,4"]
    assert escaped_count == 2
