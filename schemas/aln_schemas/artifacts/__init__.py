"""The file formats that the jobs and the trainer exchange. The only third-party import is NumPy, in `arrays`."""
