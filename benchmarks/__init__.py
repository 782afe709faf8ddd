"""What `scripts/benchmark` runs: generated inputs, the tools compared with, and one measurement for each row."""
