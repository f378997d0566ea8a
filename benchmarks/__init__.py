"""Speed and quality, each beside its peer in one run. See docs/speed.md."""
