"""Works out the statistics of `dsh eval` with scipy, and compares them with the cases on stdin.

A case has two arms' `scores`, as `[passed, judged]` for each task, and what dsh made of them.
"""

import json
import sys

import numpy as np
from scipy import optimize, stats

Scores = list[tuple[int, int]]
PRIOR_TASKS = 4
Z = stats.norm.ppf(0.975)


def pass_rate(scores: Scores) -> list[float]:
    """The rate, and its lower and upper bounds."""
    judged = [(passed, runs) for passed, runs in scores if runs]
    rates = np.array([passed / runs for passed, runs in judged])
    rate = rates.mean()
    if all(passed in (0, runs) for passed, runs in judged):
        # Repeats that agree add nothing, so this is plain Wilson over the tasks.
        return [rate, *stats.binomtest(int(rates.sum()), len(rates)).proportion_ci(method="wilson")]

    share = np.average([rates.var() / stats.bernoulli.var(rate), 1], weights=[len(rates), PRIOR_TASKS])
    size = min(len(rates) / share, sum(runs for _, runs in judged))

    # Wilson's bounds are the rates that the score test only just accepts.
    def excess(true_rate: float) -> float:
        return float(abs(rate - true_rate) - Z * np.sqrt(true_rate * (1 - true_rate) / size))

    return [rate, optimize.brentq(excess, 0, rate), optimize.brentq(excess, rate, 1)]


def difference(first: Scores, second: Scores) -> list[float]:
    """The difference, and its lower and upper bounds."""
    both = [(a[0] / a[1], b[0] / b[1]) for a, b in zip(first, second, strict=True) if a[1] and b[1]]
    before, after = np.array([*both, (0, 1), (1, 0)]).T
    interval = stats.ttest_rel(after, before).confidence_interval()
    return [np.mean([b - a for a, b in both]), *np.clip(interval, -1, 1)]


def main() -> None:
    cases = json.load(sys.stdin)
    for case in cases:
        first, second = case["scores"]
        np.testing.assert_allclose(case["rate"], pass_rate(first), atol=1e-9, err_msg=str(case))
        np.testing.assert_allclose(
            case["difference"], difference(first, second), atol=1e-5, err_msg=str(case)
        )
    print(len(cases), "agree")


if __name__ == "__main__":
    main()
