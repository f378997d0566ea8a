"""The trainer's output as arrays."""
