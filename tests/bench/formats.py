"""Every command with its defaults, from every format, at three sizes."""

import json
import subprocess
import sys
from dataclasses import replace

import portab
from tests.support import flags

from .measure import HERE, THREADS, environment
from .panels import Design
from .tables import CHROMOSOME_LENGTHS

SIZES = (
    Design("small", samples=400, variants=7_000, scored=70, sequenced=True),
    Design("usual", samples=1_000, variants=100_000, scored=500, sequenced=True),
    Design("large", samples=10_000, variants=100_000, scored=500, sequenced=True),
)
COMMANDS = ("decompose", "error", "harmonize", "forecast", "ldmat", "export", "merge")
SIDES = ("source", "target")


def jobs(panel, tables, populations):
    """The forecast's score is the panel's hits; the others' holds every variant."""
    score = {"score": tables / "score.txt", "out": "result.tsv"}
    effects = {f"{side}_effects": tables / f"effects.{side}.tsv" for side in SIDES}
    target = {name: value for name, value in populations.items() if name.startswith("target")}
    by_command = {
        "decompose": score | effects | populations | {"variance": "empirical"},
        "error": score | target | {"target_effects": effects["target_effects"]},
        "harmonize": score | effects | populations,
    }
    if "source_samples" in populations:
        # The panels have 100 or 200 variants around each hit, far fewer than real sequences.
        hits = {"score": panel / "score.txt", "variance": "empirical", "allow": ["sparse-panel"]}
        by_command["forecast"] = score | populations | hits
        by_command["ldmat"] = store_job(populations, "source")
    return by_command


def store_job(populations, side):
    genotypes, samples = populations[side], populations[f"{side}_samples"]
    return {"genotypes": genotypes, "samples": samples, "blocks": "2Mb", "out": f"{side}.ldstore"}


def time_job(timer, command, options, operands=()):
    """Return the command line's row, and a cell with its seconds and those of the API."""
    own = options if command == "export" else options | {"threads": THREADS}
    arguments = json.dumps([[operands] if operands else [], own], default=str)
    call = [sys.executable, HERE / "api_call.py", command, arguments]
    # The API goes first, and so warms the file cache for both.
    if not timer.skip_portab:
        seconds = float(subprocess.check_output(call, cwd=timer.outputs, env=environment()))
    row = timer.portab(command, [command, *operands, *flags(own)], out=None)
    if not row.seconds:
        return row, "failed" if row.failure else ""
    timer.rows.remove(row)
    return row, f"{row.seconds:.2f} / {seconds:.2f}"


def genotype_jobs(inputs, design):
    """By format, then by command."""
    imputed = replace(design, name=f"{design.name}-dosages", dosages=True)
    vcf, bcf = inputs.vcf_and_bcf(design)
    files = {
        "PGEN calls": (design, inputs.panel(design) / "cohort"),
        "PGEN dosages": (imputed, inputs.panel(imputed) / "cohort"),
        "BED": (design, inputs.bed(design)),
        "BGEN": (imputed, inputs.bgen(imputed)),
        "VCF": (design, vcf),
        "BCF": (design, bcf),
    }
    by_format = {}
    for name, (own, genotypes) in files.items():
        panel, populations = inputs.panel(own), dict.fromkeys(SIDES, genotypes)
        populations |= {f"{side}_samples": panel / f"{side.upper()}.keep" for side in SIDES}
        by_format[name] = jobs(panel, inputs.sparse_tables(own, percent=100), populations)
    return by_format


def make_shards(timer, decompose):
    shards = {chrom: timer.outputs / f"{chrom}.shard" for chrom in CHROMOSOME_LENGTHS}
    if not timer.skip_portab:
        for chrom, shard in shards.items():
            portab.decompose(**decompose | {"out": (), "chrom": chrom, "shard": shard})
    return list(shards.values())


def cells_by_format(timer, inputs, design):
    by_format, stores = genotype_jobs(inputs, design), {}
    decompose = by_format["PGEN calls"]["decompose"]
    for side in SIDES:
        options = store_job(decompose, side)
        stores[side] = time_job(timer, "ldmat", options)[0].folder / options["out"]
    by_format["LD stores"] = jobs(inputs.panel(design), inputs.sparse_tables(design, 100), stores)
    cells = {
        name: {command: time_job(timer, command, options)[1] for command, options in own.items()}
        for name, own in by_format.items()
    }
    _, export = time_job(timer, "export", {"frequencies": "result.tsv"}, [stores["source"]])
    _, merge = time_job(timer, "merge", {"out": "result.tsv"}, make_shards(timer, decompose))
    cells["LD stores"]["export"] = export
    return cells | {"22 shards": {"merge": merge}}


def table(timer, inputs):
    lines = [("Size", "Format", *COMMANDS), ("---", "---", *["---:"] * len(COMMANDS))]
    for design in SIZES:
        for number, (name, cells) in enumerate(cells_by_format(timer, inputs, design).items()):
            size = "" if number else str(design)
            lines.append((size, name, *(cells.get(command, "") for command in COMMANDS)))
    heading = "Seconds through the command line / in a second call of the Python API."
    return "\n".join([heading, "", *(f"| {' | '.join(line)} |" for line in lines)])
