"""The significance tests of `report` and `analyze`."""

import warnings
from collections.abc import Sequence


def compute_welch_p_value(
    first_sample: Sequence[float], second_sample: Sequence[float], alternative: str = "two-sided"
) -> float | None:
    """Return the p-value of Welch's t-test, or None if either sample has fewer than 2 values."""
    from scipy.stats import ttest_ind

    if min(len(first_sample), len(second_sample)) < 2:
        return None
    if len({*first_sample, *second_sample}) == 1:
        return 1.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # SciPy warns if one sample is constant
        return float(ttest_ind(first_sample, second_sample, equal_var=False, alternative=alternative).pvalue)


def compute_chi_squared_p_value(contingency_table: Sequence[Sequence[int]]) -> float | None:
    """Return the p-value of the chi-squared test of independence, or None for under 2 rows or an all-zero column."""
    from scipy.stats import chi2_contingency

    column_totals = [sum(column) for column in zip(*contingency_table, strict=True)]
    if len(contingency_table) < 2 or 0 in column_totals:
        return None
    return float(chi2_contingency(contingency_table, correction=False).pvalue)
