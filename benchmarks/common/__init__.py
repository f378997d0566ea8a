"""Timers, generated graphs and servers that several benchmarks use."""
