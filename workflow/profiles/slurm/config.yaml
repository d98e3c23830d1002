# It needs the package snakemake-executor-plugin-slurm.
executor: slurm
jobs: 200
# The second attempt asks for twice the memory and time.
retries: 1
keep-going: true
rerun-incomplete: true
# A file from another node can take a while to show on a shared file system.
latency-wait: 60
# Where the cluster has no defaults, fill these in:
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
