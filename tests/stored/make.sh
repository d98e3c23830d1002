#!/bin/bash
# Writes the shards and reports of format version 1 again. Once a version is released, keep its
# files as they are, and add new ones for the next.
set -euo pipefail
cd "$(dirname "$0")/../.."
both=(--score testdata/score.txt --source testdata/cohort --source-samples POP=SOURCE
      --target testdata/cohort --target-samples POP=TARGET)
for chrom in 1 2 3; do
  portab decompose "${both[@]}" --source-effects testdata/effects.source.tsv \
    --target-effects testdata/effects.target.tsv \
    --chrom $chrom --shard tests/stored/decompose.v1.$chrom.shard
  portab forecast "${both[@]}" --target-effects testdata/gwas.target.tsv --source-r2 0.2 \
    --no-intervals --chrom $chrom --shard tests/stored/forecast.v1.$chrom.shard
done
for command in decompose forecast; do
  portab merge "tests/stored/$command.v1.{chrom}.shard" --out tests/stored/$command.v1.json
done
