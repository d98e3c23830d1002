"""Each score's accuracy less that of the baseline, measured on the same people."""

from portab.model.paired import difference, noise_covariances
from portab.results.distribution import row_of
from portab.results.findings import Case, Findings

_METRICS = (
    "error", "tagged_error", "explained", "r2", "tagged_r2", "observed_r2", "observed_auc",
    "observed_liability_r2", "relative_accuracy",
)  # fmt: skip
_TERMS = ("source", "target", "forecast", "observed")


def differences(case: Case, findings: Findings, baseline: Case, its_findings: Findings) -> Findings:
    ours, theirs = findings.estimates, its_findings.estimates
    if not (ours and theirs) or case.facts.name == baseline.facts.name:
        return Findings()
    known = [
        [(row["metric"], row["term"]) for row in own.rows if row["estimate"] is not None]
        for own in (findings, its_findings)
    ]
    names = [name for name in known[0] if name in known[1] and _is_accuracy(case, *name)]
    noise = noise_covariances(case.question, case.sums, baseline.sums, (ours.values, theirs.values))
    rows = []
    for metric, term in names:
        spreads = ours.spread((metric, term)), theirs.spread((metric, term))
        estimate = difference(*spreads, case.people.shared, noise)
        rows.append(row_of(case, metric, f"{term}_minus_baseline", estimate))
    return Findings(rows)


def _is_accuracy(case: Case, metric: str, term: str) -> bool:
    """Where no evidence fixes it, `explained` is on each score's own scale."""
    aim, levels = case.question.aim, case.question.levels
    is_assumed = aim.is_forecast or (aim.fits_levels and term not in levels)
    return metric in _METRICS and term in _TERMS and not (metric == "explained" and is_assumed)
