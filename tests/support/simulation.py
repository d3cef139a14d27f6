"""Simulations with a known answer: tables of pure noise, and tables with planted causes."""

from collections.abc import Callable
from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import sqlsd

MIN_JACCARD_INDEX = 0.8
ROWS_PER_USER = 10
_RANKED_LABELS = ["tea", "coffee", "juice", "water"]
TARGETS = {
    "binary": "y",
    "numeric": "y",
    "change": sqlsd.Change("y", "is_test", "NOT is_test"),
    "ranking": sqlsd.Ranking(_RANKED_LABELS),
    "regression": sqlsd.Regression("x * (1 + y)", "x"),
    "correlation": sqlsd.Correlation("x * (1 + y)", "x"),
    "ratio": "sum(x * y) / sum(x)",
    "total_change": sqlsd.Change("sum(x * abs(y))", "is_test", "NOT is_test"),
    "ratio_change": sqlsd.Change("sum(x * y) / sum(x)", "is_test", "NOT is_test"),
    "mae": sqlsd.ModelError("y", "x"),
    "auc": sqlsd.ModelError("y + ln(x) > 0.5", "x", "auc"),
    "distribution": sqlsd.Distribution("y"),
}


def make_noise_columns(rng, row_count):
    numbers = {f"number_{i}": rng.normal(size=row_count).round(3) for i in range(4)}
    counts = {f"count_{i}": rng.poisson(3 * i + 1, row_count) for i in range(3)}
    labels = {f"label_{i}": rng.choice(list("abcdefgh")[: 2 + 3 * i], row_count) for i in range(3)}
    return pd.DataFrame(numbers | counts | labels)


def make_user_columns(rng, row_count):
    """Return columns that belong to a user, and one that belongs to a row."""
    users = make_noise_columns(rng, row_count // ROWS_PER_USER).rename_axis("user_id").reset_index()
    return users.loc[users.index.repeat(ROWS_PER_USER)].reset_index(drop=True).assign(amount=rng.random(row_count))


def make_daily_columns(rng, row_count):
    return make_noise_columns(rng, row_count).assign(day=pd.date_range("2020-01-01", periods=row_count).date)


def make_duplicated_columns(rng, row_count):
    return pd.concat([make_noise_columns(rng, row_count // 3)] * 3, ignore_index=True)


def draw_normal(rng, table):
    return rng.normal(size=len(table))


def draw_user_noise(rng, table):
    return (rng.normal(size=len(table))[table.user_id] + draw_normal(rng, table)) / np.sqrt(2)


def draw_autocorrelated(rng, table):
    return lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], draw_normal(rng, table))


@dataclass(frozen=True)
class Noise:
    draw: Callable
    make_columns: Callable = make_noise_columns
    # A binary target is the noise above this quantile.
    quantile: float = 0.8
    # Assigns the rows to the arms of a Change, as the sign of a number.
    draw_arm: Callable = draw_normal


NOISES = {
    "normal": Noise(draw_normal),
    "binary": Noise(lambda rng, table: 1.0 * (rng.random(len(table)) < 0.1)),
    "pareto": Noise(lambda rng, table: rng.pareto(1.1, len(table))),
    "skewed": Noise(lambda rng, table: rng.lognormal(0, 0.8, len(table))),
    "mostly_zero": Noise(lambda rng, table: (rng.random(len(table)) < 0.05) * rng.lognormal(0, 1, len(table))),
    "unequal_variance": Noise(
        lambda rng, table: draw_normal(rng, table) * np.where(table.number_0 > 1.28, 3, 1), quantile=0.5
    ),
    "autocorrelated": Noise(draw_autocorrelated, make_daily_columns),
    "users": Noise(
        draw_user_noise, make_user_columns, draw_arm=lambda rng, table: draw_normal(rng, table)[table.user_id]
    ),
    "duplicates": Noise(
        draw_duplicated := lambda rng, table: np.tile(rng.normal(size=len(table) // 3), 3),
        make_duplicated_columns,
        draw_arm=draw_duplicated,
    ),
}


def make_noise_table(seed, noise_name, kind, row_count=2000):
    rng, noise = np.random.default_rng(seed), NOISES[noise_name]
    table = noise.make_columns(rng, row_count)
    if kind == "ranking":
        return table.assign(**{label: noise.draw(rng, table) for label in _RANKED_LABELS})
    y = noise.draw(rng, table)
    table["y"] = y > np.quantile(y, noise.quantile) if kind == "binary" else y
    if kind.endswith("change"):
        table["is_test"] = noise.draw_arm(rng, table) > 0
    if kind not in ("binary", "numeric", "change", "distribution"):
        table["x"] = rng.lognormal(0, 0.8, len(table))
    return table


def has_false_positive(seed, noise_name, kind, row_count=2000, **options):
    """Return whether any subgroup of a table of pure noise is reported as significant."""
    table = make_noise_table(seed, noise_name, kind, row_count)
    return bool(sqlsd.discover(table, TARGETS[kind], **options).subgroups.significant.any())


def make_cause_columns(rng, row_count):
    return make_noise_columns(rng, row_count).assign(
        **{name: rng.random(row_count) for name in ("u", "v", "w")},
        plan=rng.choice(["basic", "plus", "pro", "team", "trial"], row_count),
        city=[f"city {index:02}" for index in rng.integers(0, 40, row_count)],
        income=np.where(rng.random(row_count) < 0.06, np.nan, rng.lognormal(10, 0.5, row_count).round()),
        signup=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 728, row_count), unit="D"),
    )


def make_store_columns(rng, row_count):
    return make_noise_columns(rng, row_count).assign(store=rng.permutation(row_count) // 37 + 1000)


def make_card_columns(rng, row_count):
    return make_noise_columns(rng, row_count).assign(
        brand=rng.choice(["Visa", "MasterCard", "Amex"], row_count, p=[0.5, 0.4, 0.1]),
        country=rng.choice(["US", "UK", "DE", "FR"], row_count, p=[0.4, 0.2, 0.2, 0.2]),
    )


@dataclass(frozen=True)
class Scenario:
    # By SQL predicate, what a cause adds to a rate of 10%, and to a mean in standard deviations.
    causes: dict[str, tuple[float, float]]
    make_columns: Callable = make_cause_columns
    row_count: int = 20_000
    draw_noise: Callable = field(default=draw_normal)


SCENARIOS = {
    "store": Scenario({"store = 1234": (0.9, 2)}, make_store_columns, 2500 * 37),
    "four_conditions": Scenario({"u <= 0.5 AND v >= 0.4 AND number_0 >= 0 AND label_0 = 'a'": (0.3, 1)}),
    "box": Scenario({"u >= 0.3 AND u <= 0.6 AND v >= 0.4 AND v <= 0.7": (0.3, 1)}),
    "set": Scenario({"city IN (" + ", ".join(f"'city {index:02}'" for index in range(3, 40, 5)) + ")": (0.2, 0.5)}),
    "xor": Scenario({"u <= 0.5 AND label_0 = 'a'": (0.2, 0.6), "u >= 0.5 AND label_0 = 'b'": (0.2, 0.6)}),
    "tail": Scenario({"number_1 >= 3.09": (0.8, 2)}, row_count=50_000),
    "three_causes": Scenario(
        {
            "u <= 0.1 AND plan = 'trial'": (0.4, 1),
            "income IS NULL": (0.2, 0.5),
            "dayname(signup) = 'Saturday'": (0.1, 0.3),
        }
    ),
    "equality": Scenario({"brand = 'Visa' AND country = 'US'": (0.3, 1)}, make_card_columns, 1500),
    "users": Scenario({"label_1 = 'c'": (0.25, 0.7)}, make_user_columns, 5000, draw_user_noise),
    "weekday": Scenario({"dayname(day) = 'Saturday'": (0.3, 0.8)}, make_daily_columns, 1000, draw_autocorrelated),
}


def select_rows(table, predicate):
    return duckdb.from_df(table).project(f"coalesce({predicate}, false)").df().iloc[:, 0].to_numpy()


def make_planted_table(seed, scenario, kind):
    """Return the table, and each row's expected target."""
    from scipy.special import ndtr

    rng = np.random.default_rng(seed)
    table, is_binary = scenario.make_columns(rng, scenario.row_count), kind == "binary"
    means = sum(effects[not is_binary] * select_rows(table, sql) for sql, effects in scenario.causes.items())
    noise, means = scenario.draw_noise(rng, table), means + 0.1 * is_binary
    return table.assign(y=ndtr(noise) < means if is_binary else noise + means), means


def check_planted_causes(seed, scenario_name, kind):
    """Return whether a default run lists exactly the causes, and for each finding whether its interval is right.

    A finding matches a cause if it is significant, has as many conditions, and selects nearly the same rows.
    """
    scenario = SCENARIOS[scenario_name]
    table, means = make_planted_table(seed, scenario, kind)
    findings = sqlsd.discover(table, "y", direction="high" if scenario_name == "xor" else None).subgroups
    findings, unmatched, covers = findings[findings.significant], list(scenario.causes), []
    for finding in findings.itertuples():
        actual = select_rows(table, finding.predicate)
        for cause in unmatched:
            expected = select_rows(table, cause)
            is_similar = (actual & expected).sum() >= MIN_JACCARD_INDEX * (actual | expected).sum()
            if is_similar and finding.depth == cause.count(" AND ") + 1:
                unmatched.remove(cause)
                covers.append(finding.ci_low <= round(means[expected].mean(), 9) <= finding.ci_high + 1e-9)
                break
    return not unmatched and len(findings) == len(scenario.causes), covers, findings.description.tolist()


def fetch_condition_columns(result):
    """Return, for each subgroup in rank order, the sorted column names of its conditions."""
    conditions = result.sql('SELECT rank, "column" FROM sqlsd.conditions')
    return conditions.groupby("rank").column.agg(sorted).tolist()
