"""Which column is the effect, of which population, and for which score."""

import numpy as np
import pytest

from portab.errors import InputError, UsageError
from portab.options import parse_columns
from portab.parallel import Workers
from portab.tables.column_choices import sides_differ
from portab.tables.effect_reader import EffectReader, share_mapping
from tests.support.tables import read, read_effects, statuses, table_file, with_columns

FASTGWA = "CHR SNP POS A1 A2 N AF1 BETA SE P {}|1 rs1 100 G A 500 .3 .25 .1 .1 .5"
PAN = (
    "chr pos ref alt af_cases_meta af_controls_meta beta_meta se_meta af_cases_AFR af_cases_EUR "
    "af_controls_AFR af_controls_EUR beta_AFR beta_EUR se_AFR se_EUR low_confidence_AFR "
    "low_confidence_EUR|1 100 A G .5 .5 9 9 .5 .5 .1 .2 1 2 3 4 false false|"
    "1 200 A G .5 .5 9 9 .5 .5 .1 .2 1 NA 3 NA true NA"
)


@pytest.mark.parametrize(
    ("text", "rival"),
    [
        (with_columns("beta se beta_auto", [0.25], [0.1], [0.5]), "beta_auto"),
        (with_columns("beta se mean sd", [0.25], [0.1], [0.5], [1]), "mean"),
        (with_columns("beta se beta_women", [0.25], [0.1], [0.5]), "beta_women"),
        (FASTGWA.format("BETA_ADJ"), "BETA_ADJ"),
        (FASTGWA.format("posterior_effect"), "posterior_effect"),
    ],
)
def test_a_second_effect_needs_a_choice_and_takes_no_standard_error_along(tmp_path, text, rival):
    with pytest.raises(InputError, match=f"(?i)both beta and {rival} could be the effect"):
        read(tmp_path, text)
    first, second = (read(tmp_path, text, {"effect": name}) for name in ("beta", rival))
    assert (first.rows.effect[0], first.rows.se[0]) == (0.25, 0.1)
    assert (second.rows.effect[0], second.rows.se, second.kind) == (0.5, None, None)
    assert second.columns["effect"] == rival


@pytest.mark.parametrize(
    "text",
    [
        with_columns("beta beta_se effect_allele_frequency", [0.25], [0.1], [0.3]),
        with_columns("beta weight", [0.25], [0.25]),
        with_columns("beta variant_effect", [0.25], ["missense"]),
        with_columns("effect_weight beta", [0.25], [9]),
        FASTGWA.format("BETA_c"),
    ],
)
def test_other_columns_draw_no_question(tmp_path, text):
    assert read(tmp_path, text).rows.effect.tolist() == [0.25]


def test_a_weight_beside_z_may_be_the_sample_size(tmp_path):
    metal = read(tmp_path, with_columns("Weight Zscore", [9991], [3]))
    assert (metal.rows.effect.tolist(), metal.rows.n.tolist()) == ([0.03], [9991])
    assert read(tmp_path, with_columns("weight z", [0.25], [3])).rows.effect.tolist() == [0.25]


def test_a_population_is_picked_by_name(tmp_path):
    with pytest.raises(InputError, match="for meta, AFR, EUR. Choose with --columns population="):
        read(tmp_path, PAN)
    with pytest.raises(InputError, match="no results for EAS, only for meta, AFR, EUR"):
        read(tmp_path, PAN, {"population": "EAS"})
    afr, eur = (
        read(tmp_path, PAN, {"population": "afr"}),
        read(tmp_path, PAN, {"effect": "beta_EUR"}),
    )
    values = [(x.rows.effect[0], x.rows.se[0], x.rows.frequency[0]) for x in (afr, eur)]
    assert values == [(1, 3, 0.1), (2, 4, 0.2)]
    assert [statuses(afr)[1], statuses(eur)[1]] == ["low_confidence", "no_estimate"]
    assert (afr.columns["population"], afr.scale) == ("AFR", "log_odds")


def test_a_plain_table_may_hold_populations(tmp_path):
    text = with_columns("beta_EUR se_EUR beta_EAS se_EAS", [1], [2], [3], [4])
    rows = read(tmp_path, text, {"population": "EAS"}).rows
    assert (rows.effect[0], rows.se[0]) == (3, 4)


class TestColumnsForOneTable:
    def alleles(self, folder, *texts):
        mapping = parse_columns(texts)
        readers = [
            EffectReader(
                table_file(folder, "SNP A1 A2 BETA|rs1 A G 1", f"{use}.tsv"), mapping, use=use
            )
            for use in ("score", "source", "target")
        ]
        share_mapping(readers, mapping)
        tables = [reader.read(Workers(1), is_score=False) for reader in readers]
        return "".join(table.rows.effect_allele[0].as_py() for table in tables)

    def test_the_narrower_scope_wins(self, tmp_path):
        assert self.alleles(tmp_path, "effect_allele=A1", "target:effect_allele=A2") == "AAG"
        assert self.alleles(tmp_path, "score:effect_allele=A2,effects:effect_allele=A1") == "GAA"
        assert self.alleles(tmp_path, "effect_allele=A1", "source.tsv:effect_allele=A2") == "AGA"

    def test_a_scope_lasts_to_the_end_of_the_option(self):
        mapping = parse_columns(["target:effect=B,se=S", "n=SIZE"])
        assert mapping == {"target:effect": "B", "target:se": "S", "n": "SIZE"}
        assert (sides_differ(mapping), sides_differ({"score:n": "N"})) == (True, False)

    @pytest.mark.parametrize(
        ("extra", "message"),
        [
            ("targte:effect=BETA", "applies to no table"),
            ("effect_allele=A2", "gives effect_allele twice"),
            ("population=EUR", "no table holds several populations"),
        ],
    )
    def test_a_slip_is_refused(self, tmp_path, extra, message):
        with pytest.raises(UsageError, match=message):
            self.alleles(tmp_path, "effect_allele=A1", extra)


def test_the_user_may_overrule_a_header_that_many_programs_write(tmp_path):
    text = "SNP A1 A2 BETA P|rs1 A G 1 .1"
    told = read(tmp_path, text, {"effect_allele": "A2", "other_allele": "A1"})
    assert (told.rows.effect_allele.to_pylist(), told.kind) == (["G"], None)
    assert read(tmp_path, text).rows.effect_allele.to_pylist() == ["A"]


class TestWideTables:
    TEXT = with_columns(
        "height gene bmi maf", [1, "~", 3, 0], ["A", "B", "~", "D"], ["NA", 5, 6, "."], [0.1] * 4
    )

    def scores(self, folder, text, mapping=None):
        return read(folder, text, mapping, is_score=True).by_group()

    def weights(self, table):
        return dict(zip(table.rows.ids.to_pylist(), table.rows.effect.tolist(), strict=True))

    def test_each_column_is_a_score_without_its_empty_cells(self, tmp_path):
        scores = self.scores(tmp_path, self.TEXT)
        assert {name: self.weights(table) for name, table in scores.items()} == {
            "height": {"rs0": 1, "rs2": 3, "rs3": 0},
            "bmi": {"rs1": 5, "rs2": 6},
        }
        assert scores["bmi"].rows.lines.to_array().tolist() == [3, 4]
        assert scores["bmi"].notes[0].endswith("not taken for scores: gene, maf.")

    def test_one_may_be_chosen(self, tmp_path):
        (score,) = self.scores(tmp_path, self.TEXT, {"effect": "bmi"}).values()
        assert (score.name, self.weights(score)) == ("bmi", {"rs1": 5, "rs2": 6})

    def test_as_effects_it_needs_a_choice(self, tmp_path):
        with pytest.raises(InputError, match=r"several columns of effects \(height, bmi\)"):
            read_effects(tmp_path, self.TEXT, kind="joint")

    def test_dense_scores_share_their_variants_and_sparse_ones_cross_blocks(self, tmp_path):
        dense = np.random.default_rng(0).normal(size=(2, 4000))
        sparse = ["~"] * 4000
        sparse[7], sparse[3999] = 1, 2
        scores = self.scores(tmp_path, with_columns("a b c", *dense, sparse))
        assert scores["a"].rows.ids is scores["b"].rows.ids
        assert scores["b"].rows.effect.tolist() == dense[1].tolist()
        assert self.weights(scores["c"]) == {"rs7": 1, "rs3999": 2}

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (with_columns("a b", [1, 2, 3], [1, "#DIV/0!", 3]), "line 3: b .* not a number"),
            (with_columns("a b", [1], ["~"]), "column b is empty"),
            (with_columns("a a", [1], [2]), "two columns are called 'a'"),
            (with_columns("estimate lower upper", [1], [0], [2]), "no column of weights"),
            (with_columns("estimate maf", [1], [0.1]), "no column of weights"),
        ],
    )
    def test_what_is_no_set_of_scores_is_refused(self, tmp_path, text, message):
        with pytest.raises(InputError, match=message):
            self.scores(tmp_path, text)
