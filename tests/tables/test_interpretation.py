"""What a table's numbers tell: ratios, standard errors, its kind and its scale."""

import math

import numpy as np
import pytest

from portab.errors import InputError
from portab.parallel import Workers
from portab.tables.effect_reader import EffectReader
from portab.tables.significance import z_of_log_p
from tests.support.tables import (
    gwas_estimates,
    read,
    read_effects,
    statuses,
    table_file,
    with_columns,
)

BETA, SE, P = gwas_estimates(1200)
MARGINAL = "#effects_kind=marginal|"


class TestRatios:
    @pytest.mark.parametrize("ratios", [np.exp(BETA), [1.05, 1.31, 1.12, 1.07, 1.6]])
    @pytest.mark.parametrize("is_score", [True, False])
    def test_under_a_name_for_betas_they_need_a_choice(self, tmp_path, ratios, is_score):
        text = with_columns("beta", ratios)
        with pytest.raises(InputError, match="odds_ratio=beta.*effect=beta"):
            read(tmp_path, text, is_score=is_score)
        logged, plain = (
            read(tmp_path, text, {role: "beta"}, is_score=is_score).rows.effect
            for role in ("odds_ratio", "effect")
        )
        assert (logged, plain) == (pytest.approx(np.log(ratios)), pytest.approx(ratios))

    def test_a_label_in_a_column_counts(self, tmp_path):
        with pytest.raises(InputError, match="weight_type=OR"):
            read(tmp_path, with_columns("effect_weight weight_type", [1.2], ["OR"]), is_score=True)

    @pytest.mark.parametrize(
        "weights",
        [np.abs(BETA), np.ones(30), np.arange(30) % 5 / 2 + 0.5, np.linspace(0.05, 2.4, 40), [0.9]],
    )
    def test_other_positive_weights_draw_no_question(self, tmp_path, weights):
        assert read(tmp_path, with_columns("beta", weights)).rows.effect == pytest.approx(weights)

    def test_p_values_decide(self, tmp_path):
        table = read_effects(tmp_path, with_columns("beta se p", np.exp(BETA), SE, P))
        assert (table.kind, table.scale) == ("marginal", "log_odds")
        assert table.rows.effect == pytest.approx(BETA)

    def test_the_first_rows_decide_for_a_gwas_that_is_not_kept(self, tmp_path):
        path = table_file(tmp_path, MARGINAL + with_columns("beta se", np.exp(BETA), SE))
        with pytest.raises(InputError, match="look like ratios"):
            EffectReader(path, {}).read(
                Workers(1), is_score=False, needed=lambda r: r.lines.to_array() == 5
            )

    @pytest.mark.parametrize("of_ratio", [True, False])
    def test_the_standard_error_beside_a_ratio_may_be_on_either_scale(self, tmp_path, of_ratio):
        beta, se = 10 * BETA, 10 * SE
        text = with_columns("OR se p", np.exp(beta), se * np.exp(beta * of_ratio), P)
        assert read(tmp_path, MARGINAL + text).rows.se == pytest.approx(se)


class TestStandardErrors:
    @pytest.mark.parametrize(
        ("header", "columns"),
        [
            ("beta p", (BETA, P)),
            ("beta se p", (BETA, ["NA", "-nan", 0] * 400, P)),
            ("beta LOG10P", (BETA, -np.log10(P))),
            ("beta log(P)", (BETA, np.log10(P))),
            ("beta z", (BETA, BETA / SE)),
            ("OR ci_lower ci_upper", np.exp([BETA, BETA - 1.959964 * SE, BETA + 1.959964 * SE])),
        ],
    )
    def test_a_missing_one_is_derived(self, tmp_path, header, columns):
        table = read(tmp_path, MARGINAL + with_columns(header, *columns))
        assert not table.rows.status.any()
        assert table.rows.se == pytest.approx(SE)

    def test_from_a_p_too_small_for_a_double(self, tmp_path):
        # 2Φ(−40) and 2Φ(−100)
        text = with_columns("beta p", [0.4, -1], ["7.3117871e-350", "2.6883582E-2174"])
        assert read(tmp_path, MARGINAL + text).rows.se == pytest.approx([0.01, 0.01], rel=1e-8)

    @pytest.mark.parametrize("z", [0.01, 2, 37, 37.3])
    def test_z_inverts_p(self, z):
        log_p = math.log(math.erfc(z / math.sqrt(2)))
        assert z_of_log_p(np.array([log_p])) == pytest.approx([z], rel=1e-8)

    def test_a_rounded_effect_or_p_drops_no_row(self, tmp_path):
        text = with_columns("beta p", [0.0195996, 0, 0.0001, 0.9, 0.5], [0.05, 0.99, 1, 0, "NA"])
        table = read(tmp_path, MARGINAL + text)
        assert statuses(table) == ["used"] * 4 + ["no_standard_error"]
        assert table.rows.se[:4] == pytest.approx([0.01] * 4, rel=1e-4)

    def test_a_joint_table_takes_none_from_a_gwass_p(self, tmp_path):
        text = with_columns("beta p", BETA[:9] / 9, P[:9])
        assert read_effects(tmp_path, text, kind="joint").rows.se is None

    @pytest.mark.parametrize(
        ("header", "columns", "is_posterior"),
        [
            ("beta se", (BETA / 10, SE / 3), True),
            ("beta se pip", ([0.05], [0.04], [0.5]), True),
            ("beta se", (BETA, SE), False),
            ("beta se p pip", (BETA, SE, P, P), False),
        ],
    )
    def test_a_posterior_sd_is_none(self, tmp_path, header, columns, is_posterior):
        text = "#effects_kind=joint|" + with_columns(header, *columns)
        assert (read(tmp_path, text).rows.se is None) == is_posterior
        assert read(tmp_path, text, {"se": "se"}).rows.se == pytest.approx(columns[1])


class TestKind:
    @pytest.mark.parametrize(
        ("header", "columns"),
        [
            ("beta se", (BETA, SE)),
            ("beta p", (BETA, P)),
            ("beta z", (BETA, BETA / SE)),
            ("OR se p", (np.exp(BETA), SE, P)),
            ("beta p", (BETA.round(4), P.round(3))),
        ],
    )
    def test_many_null_tests_are_a_gwas(self, tmp_path, header, columns):
        assert read_effects(tmp_path, with_columns(header, *columns)).kind == "marginal"

    @pytest.mark.parametrize(
        ("header", "columns"),
        [
            ("beta se", (BETA[:300], SE[:300])),
            ("beta se", (BETA, SE / 6)),
            ("beta se", (BETA / 10, SE / 3)),
            ("beta se p", (BETA * 0.8, SE, P)),
            ("beta p", (BETA * (BETA / SE) ** 2, P)),
            ("beta p", (BETA + gwas_estimates(1200, seed=1)[0], P)),
        ],
        ids=["short", "strong", "posterior", "shrunk", "sparse weights", "dense weights"],
    )
    def test_anything_else_asks(self, tmp_path, header, columns):
        with pytest.raises(InputError, match="--effects-kind"):
            read_effects(tmp_path, with_columns(header, *columns))


def test_z_and_n_give_the_regression_of_a_standardised_trait(tmp_path):
    rng = np.random.default_rng(0)
    dosage = np.repeat([0, 1, 2], [490, 420, 90])
    trait = dosage + rng.normal(0, 2, 1000)
    r = np.corrcoef(dosage, trait)[0, 1]
    z = r * math.sqrt(998 / (1 - r**2))
    table = read_effects(tmp_path, with_columns("z n eaf", [z], [1000], [0.3]))
    assert (table.kind, table.scale) == ("marginal", "trait_sd")
    slope = np.polyfit(dosage, trait / trait.std(), 1)[0]
    per_allele = np.r_[table.rows.effect, table.rows.se] / table.rows.stated_sd
    assert per_allele == pytest.approx([slope, slope / z], rel=2e-3)


@pytest.mark.parametrize(
    ("maf", "mean", "per_sd"), [("", 0.02, True), ("0.1", 0.02, True), ("0.1", 0.047, False)]
)
def test_polyfuns_effects_are_per_sd_unless_it_adjusted_them(tmp_path, maf, mean, per_sd):
    text = f"SNP A1 A2 Z N PIP BETA_MEAN {'MAF' * bool(maf)}|rs1 G A 10 250000 1 {mean} {maf}"
    assert read(tmp_path, text).per_genotype_sd == per_sd
    if maf:
        with pytest.raises(InputError, match="adjust-beta-freq"):
            read(tmp_path, text.replace("250000 1", "250000 0.2"))


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        (with_columns("beta", [0.1]), "unknown"),
        (with_columns("log_or", [0.1]), "log_odds"),
        (with_columns("hazard_ratio", [1.1]), "log_hazard"),
        ("#weight_type=ln(HR)|" + with_columns("effect_weight", [0.1]), "log_hazard"),
        ("#effects_scale=trait_sd|" + with_columns("beta", [0.1]), "trait_sd"),
        ("ID A1 TEST OBS_CT BETA SE T_STAT|rs1 G ADD 9 1 1 1", "linear"),
        ("ID A1 TEST OBS_CT BETA SE Z_STAT|rs1 G ADD 9 1 1 1", "log_odds"),
        # With 1,000 cases in 10,000 and a frequency of 0.5, the two models' standard errors.
        (with_columns("beta se eaf n_case n_ctrl", [0], [0.0471], [0.5], [1e3], [9e3]), "log_odds"),
        (with_columns("beta se eaf n_case n", [0], [0.00424], [0.5], [1e3], [1e4]), "linear"),
    ],
)
def test_the_scale(tmp_path, text, scale):
    assert read(tmp_path, text).scale == scale


def test_rows_that_are_not_kept_still_show_a_decimal_comma(tmp_path):
    path = table_file(tmp_path, MARGINAL + with_columns("OR se", ["0,98", "1,023"], ["0,1"] * 2))
    table = EffectReader(path, {}).read(
        Workers(1), is_score=False, needed=lambda r: r.lines.to_array() == 4
    )
    assert (table.rows.effect.tolist(), table.skipped) == ([math.log(1.023)], 1)


@pytest.mark.parametrize("values", [(BETA / SE).round(3), np.sign(BETA)])
def test_z_scores_or_signs_are_no_betas(tmp_path, values):
    text = MARGINAL + with_columns("beta p n", values, P, [20_000] * len(P))
    with pytest.raises(InputError, match="z-scores or only signs.*z=beta"):
        read(tmp_path, text)
    assert read(tmp_path, text, {"z": "beta"}).scale == "trait_sd"
