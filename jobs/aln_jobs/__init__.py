"""The pipeline: from raw logs to published audiences."""

import warnings

# PySpark emits this whenever it checks the pandas version. Rows enter and leave Spark as Arrow, never as pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
