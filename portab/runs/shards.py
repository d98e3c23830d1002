"""A run's sums before they become a result. A shard is one chromosome's, saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from portab.arrays import Array
from portab.errors import InputError
from portab.files.archive import Archive, ArchiveWriter

KIND, VERSION = "shard", 1
LISTED = "list."  # sums with this prefix are rows, which merging joins instead of adding
_OWN_OPTIONS = ("chrom", "shard", "threads", "match_log", "per_block", "per_variant")


@dataclass
class Partial:
    context: dict[str, Any]  # the same in every shard, but for its provenance and `chromosome`
    constants: dict[str, Array]  # likewise
    sums: list[dict[str, Array]]  # for each score
    records: list[dict[str, list[Any]]]  # for each score; merging joins them

    def save(self, path: Path) -> None:
        with ArchiveWriter(path) as archive:
            for prefix, arrays in [("constants", self.constants), *enumerate(self.sums)]:
                for name, array in arrays.items():
                    archive.add(f"{prefix}/{name}", array)
            manifest = {
                "context": self.context,
                "constants": list(self.constants),
                "sums": [list(each) for each in self.sums],
                "records": self.records,
            }
            archive.finish(KIND, VERSION, manifest)


def merge_shards(paths: Sequence[str]) -> Partial:
    """In the order of the chromosomes, so that the order of the paths changes nothing."""
    manifests = {}
    for path in paths:
        with Archive(path, KIND, VERSION) as archive:
            manifests[path] = archive.manifest
    ordered = _check(paths, {path: each["context"] for path, each in manifests.items()})
    first = manifests[ordered[0]]
    merged = Partial(first["context"], {}, [{} for _ in first["sums"]], [{} for _ in first["sums"]])
    for path in ordered:
        with Archive(path, KIND, VERSION) as archive:
            merged.constants = {name: archive[f"constants/{name}"] for name in first["constants"]}
            for number, (sums, records) in enumerate(zip(merged.sums, merged.records, strict=True)):
                for name in archive.manifest["sums"][number]:
                    part = archive[f"{number}/{name}"]
                    if name in sums:
                        part = (
                            np.vstack([sums[name], part])
                            if name.startswith(LISTED)
                            else sums[name] + part
                        )
                    sums[name] = part
                for name, items in archive.manifest["records"][number].items():
                    records.setdefault(name, []).extend(items)
    provenance = merged.context["provenance"]
    provenance["options"] = {
        k: x for k, x in provenance["options"].items() if k not in _OWN_OPTIONS
    }
    provenance["shards"] = ordered
    return merged


def _check(paths: Sequence[str], contexts: dict[str, Any]) -> list[str]:
    first, by_chromosome = contexts[paths[0]], dict[int, str]()
    for path in paths:
        if differing := _differences(contexts[path], first):
            raise InputError(
                f"{path} and {paths[0]} are mismatched: they differ in {'; '.join(differing)}. "
                "Make every shard with the same inputs, naming all chromosomes' files, and the "
                "same options but for --chrom."
            )
        chromosome = contexts[path]["chromosome"]
        if chromosome in by_chromosome:
            raise InputError(
                f"Chromosome {chromosome} is repeated, in {by_chromosome[chromosome]} and {path}. "
                "Give each shard once."
            )
        by_chromosome[chromosome] = path
    if missing := [str(x) for x in first["identity"]["chromosomes"] if x not in by_chromosome]:
        raise InputError(
            f"The shard is missing for chromosome {', '.join(missing)}, which {paths[0]} and the "
            "others need. Run it with --chrom and --shard, then merge again."
        )
    return [by_chromosome[each] for each in sorted(by_chromosome)]


def _differences(context: dict[str, Any], other: dict[str, Any]) -> list[str]:
    ours, theirs, found = context["identity"], other["identity"], []
    for key in {**ours, **theirs}:
        one, two = ours.get(key), theirs.get(key)
        if one == two:
            continue
        if key == "tables":
            inputs = [*context["provenance"]["inputs"], *other["provenance"]["inputs"]]
            changed = [x["path"] for x in inputs if (x["sha256"] in one) != (x["sha256"] in two)]
            key += f" ({', '.join(dict.fromkeys(changed)) or 'their order'})"
        elif not isinstance(one, list):
            key += f" ({' and '.join('not given' if x is None else str(x) for x in (one, two))})"
        found.append(key)
    return found
