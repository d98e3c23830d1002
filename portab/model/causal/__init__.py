"""The split of `explained` at the level of causal variants: arrays in, arrays out.

docs/causal.md gives the method. `Evidence` describes the whole score and the whole GWAS.
To measure, for each chromosome that has score variants:

    evidence = Evidence(choose_kind(loci, weights), has_gwas, independent, is_cut_down(...))
    chromosome = Chromosome(number, positions, weights, read, sizes, source_gwas, target_gwas)
    sums = chromosome_sums(chromosome, evidence, intervals, workers.map)

The variants are the score's and, all along the chromosome, those that pass `are_candidates`.
`read` gives at most `MOST_SAMPLES` people in an order that the file does not decide, such as by ID.
`Sums` add with `+`, and all their fields are arrays. To summarise their total:

    add_quantities(quantities, sums, evidence)

    def statistic(values):
        source = source_explained(values, evidence)     # or from a trait, or a published R²
        target = measured_explained(values, 1)          # likewise; None for a forecast
        return attribute(counterfactuals(values, source, target), factors, method)

A statistic's variance is `quantities.sampling_variance` plus `quantities.variance_from` for each of
`CAUSES`, and its interval also spans its values at `extremes`. `region_values` gives the values by
window. `is_sequence` says whether the last term may be called `effects`, and `training_verdict`
whether a source GWAS may be taken to have trained the score.
"""

from portab.model.causal.chromosome import Chromosome, Evidence, chromosome_sums, is_cut_down
from portab.model.causal.from_weights import Kind, choose_kind
from portab.model.causal.inputs import (
    MIN_SAMPLES,
    MOST_SAMPLES,
    WIDTH,
    Gwas,
    Sample,
    are_candidates,
    thin,
)
from portab.model.causal.split import (
    CAUSES,
    add_quantities,
    counterfactuals,
    effect_slope,
    extremes,
    is_sequence,
    measured_covariance,
    measured_explained,
    posterior_covariance,
    region_values,
    score_variance,
    shared_noise,
    source_explained,
    training_verdict,
)
from portab.model.causal.sums import Sums

__all__ = [
    "CAUSES", "MIN_SAMPLES", "MOST_SAMPLES", "WIDTH", "Chromosome", "Evidence", "Gwas", "Kind",
    "Sample", "Sums", "add_quantities", "are_candidates", "choose_kind", "chromosome_sums",
    "counterfactuals", "effect_slope", "extremes", "is_cut_down",
    "is_sequence", "measured_covariance",
    "measured_explained", "posterior_covariance", "region_values", "score_variance",
    "shared_noise", "source_explained", "thin", "training_verdict",
]  # fmt: skip
