"""Variants, samples and dosages from PLINK or VCF files."""
