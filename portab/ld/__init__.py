"""Blocks, kernels, the pass over genotypes and the LD store."""
