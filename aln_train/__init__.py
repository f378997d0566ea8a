"""The trainer: reads a snapshot, and writes a model and user embeddings.

It needs no Java, and imports only `aln_schemas.artifacts` from the rest of the project.
"""

import warnings

# Importing torch-geometric compiles functions that the trainer never calls.
warnings.filterwarnings("ignore", "`torch.jit.script` is")
