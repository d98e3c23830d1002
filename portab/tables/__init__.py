"""Score, effect, sample and LD tables in their many layouts."""
