"""Alleles, strands and builds: one status for every input row."""
