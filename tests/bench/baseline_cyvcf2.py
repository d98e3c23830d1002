"""The least that a script can do with a VCF or BCF: fetch every record's calls and add them up."""

import sys

import cyvcf2
import numpy as np


def main(path):
    records = cyvcf2.VCF(path, gts012=True)
    totals = np.zeros(len(records.samples), dtype=np.int32)
    for record in records:
        totals += record.gt_types
    print(totals.var())


if __name__ == "__main__":
    main(sys.argv[1])
