"""The reads and commits of the stage `score`."""
