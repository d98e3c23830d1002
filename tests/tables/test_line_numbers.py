"""Runs of line numbers give back the numbers that they were made from."""

import numpy as np

from portab.tables.line_numbers import LineNumbers


def test_lines_survive_gaps_empty_blocks_and_a_second_file():
    blocks = [[3, 4, 5, 9], [], [10, 11, 40], [2, 3]]
    lines = np.array(sum(blocks, []))
    joined = LineNumbers.join([LineNumbers.of(np.array(block, int)) for block in blocks])
    assert joined.to_array().tolist() == lines.tolist()
    for rows in ([8, 0, 3, 3, 4], [], [6, 7]):
        assert joined.take(np.array(rows, int)).to_array().tolist() == lines[rows].tolist()
