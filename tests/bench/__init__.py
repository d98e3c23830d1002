"""Whole-process benchmarks of portab against the tools that it replaces."""
