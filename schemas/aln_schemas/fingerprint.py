"""The hash by which inputs are compared. Fingerprints are stored in the lake, so this function must not change."""

import hashlib
import json


def compute_fingerprint(*inputs: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `inputs` as JSON."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()[:16]
