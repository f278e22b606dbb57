"""The trials must notice a wrong result, or their passing would show nothing."""

import itertools

import numpy as np
import pytest

from tests.linalg.accuracy.matrices import Source
from tests.linalg.accuracy.trials import TRIALS
from tests.linalg.accuracy.trials.bench import Bench

#: Families on which a trial has no reason to excuse anything.
BENIGN = ["dense", "even dense", "full rank", "separated"]


class FaultyBench(Bench):
    """Multiplies one output by a factor, or raises an integer output by one."""

    def __init__(self, rows, position, factor):
        source = Source(np.random.default_rng(0), 37, rows, 5, np.dtype("complex128"))
        super().__init__(source, ["lapack"], awkward=False)
        self.position, self.factor = position, factor

    def run(self, function, *operands, **options):
        outputs = super().run(function, *operands, **options)
        self.output_count = len(outputs)
        output = outputs[self.position]
        if output.dtype.kind == "i":
            outputs[self.position] = (output + 1) % self.m
        else:
            outputs[self.position] = output * self.factor
        return outputs


@pytest.mark.parametrize("factor", [1 + 1e-10, np.nan])
@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: trial.name)
def test_a_fault_in_any_output_is_noticed(trial, factor):
    for position in itertools.count():
        bench = FaultyBench(5 if trial.square else 7, position, factor)
        verdicts = trial.verdicts(bench, {}).values()
        passed = np.all([trial.passes(verdict)[0] for verdict in verdicts], axis=0)
        benign = np.isin(bench.families, BENIGN)
        assert benign.any()
        assert not passed[benign].any(), f"output {position}"
        if position + 1 == bench.output_count:
            break
