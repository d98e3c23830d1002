# From the top of the repository: snakemake --configfile workflow/config/example.yaml --cores 2
# Paths are relative to the working directory.
command: decompose
chromosomes: [1, 2, 3]

scores:
  demo:
    file: testdata/score.txt
    source_effects: testdata/effects.source.tsv
    target_effects:
      target: testdata/effects.target.tsv
      control: testdata/effects.target.tsv

source:
  genotypes: testdata/cohort
  samples: POP=SOURCE

targets:
  target:
    genotypes: testdata/cohort
    samples: POP=TARGET
  # The source's own samples, so that frequency and ld are 0.
  control:
    genotypes: testdata/cohort
    samples: POP=SOURCE

options:
  blocks: testdata/blocks.bed

shard_threads: 1
shard_mem_mb: 1000
shard_minutes: 10
