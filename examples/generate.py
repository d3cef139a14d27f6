"""Writes the synthetic tables in this directory: python examples/generate.py"""

from pathlib import Path

import numpy as np
import pandas as pd


def make_customers(rng, row_count=4000):
    """Return customers with planted subgroups for churn, spend and an A/B test."""
    table = pd.DataFrame(
        {
            "customer_id": np.arange(100_001, 100_001 + row_count),
            "signup": pd.Timestamp("2023-01-02") + pd.to_timedelta(rng.integers(0, 728, row_count), unit="D"),
            "plan": rng.choice(["basic", "plus", "pro"], row_count, p=[0.5, 0.3, 0.2]),
            "country": rng.choice(["DE", "ES", "FR", "NL", "PL", "UK"], row_count),
            "device": rng.choice(["android", "ios", "web"], row_count),
            "age": rng.triangular(18, 30, 80, row_count).astype(int),
            "support_calls": rng.poisson(1.4, row_count),
            "payment": rng.choice(["card", "debit", None], row_count, p=[0.55, 0.37, 0.08]),
            "variant": rng.choice(["A", "B"], row_count),
        }
    )
    risk = 0.08 + 0.4 * ((table.plan == "basic") & (table.support_calls >= 3)) + 0.25 * table.payment.isna()
    risk += 0.15 * ((table.age <= 30) & (table.device == "android"))
    table["churned"] = rng.random(row_count) < risk
    is_responsive = (table.variant == "B") & (table.device == "ios")
    table["spend"] = (20 + 15 * (table.plan == "pro") + 6 * is_responsive + rng.gamma(4, 4, row_count)).round(2)
    return table


def make_orders(rng, row_count=4000):
    table = pd.DataFrame(
        {
            "month": rng.choice(["2026-10", "2026-11"], row_count),
            "country": rng.choice(["DE", "ES", "FR", "NL", "PL", "UK"], row_count),
            "channel": rng.choice(["app", "phone", "shop", "web"], row_count),
            "distance_km": rng.gamma(2, 40, row_count).round(),
            "parcels": 1 + rng.poisson(0.8, row_count),
        }
    )
    is_affected = (table.month == "2026-11") & (table.channel == "app") & (table.country == "FR")
    table["revenue"] = (rng.gamma(6, 10, row_count) * np.where(is_affected, 0.3, 1)).round(2)
    table["predicted_hours"] = (12 + table.distance_km / 8).round(1)
    is_late = (table.distance_km >= 120) & (table.parcels >= 3)
    table["hours"] = (table.predicted_hours + 9 * is_late + rng.normal(0, 3, row_count)).round(1)
    return table


def make_survey(rng, row_count=1200):
    """Return respondents who each rank five ways to commute, with 1 for the favorite."""
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 75, row_count),
            "home": rng.choice(["city", "suburb", "village"], row_count),
            "children": rng.poisson(0.9, row_count),
            "commute_km": rng.gamma(2, 7, row_count).round(),
        }
    )
    utilities = pd.DataFrame({"car": 1.0, "train": 0.5, "bike": 0.0, "bus": -0.4, "walk": -0.9}, table.index)
    utilities["bike"] += 2.2 * ((table.home == "city") & (table.age <= 40))
    utilities["train"] += 1.8 * (table.commute_km >= 25)
    return table.join((utilities + rng.normal(0, 0.8, utilities.shape)).rank(axis=1, ascending=False).astype(int))


def make_traffic(rng):
    """Return visits and orders per day and segment. In the second week, mobile grows and paid visits in FR fail."""
    levels = {
        "week": [1, 2],
        "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
        "country": ["DE", "ES", "FR", "NL", "PL", "UK"],
        "device": ["desktop", "mobile"],
        "channel": ["direct", "paid", "search"],
    }
    table = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    is_mobile, is_later = table.device == "mobile", table.week == 2
    table["visits"] = rng.poisson(np.where(is_mobile, 300 + 300 * is_later, 600))
    is_affected = is_later & (table.country == "FR") & (table.channel == "paid")
    table["orders"] = rng.binomial(table.visits, np.where(is_mobile, 0.03, 0.09) * np.where(is_affected, 0.2, 1))
    return table


def make_loans(rng, row_count=3000):
    """Return loans with a model's probability of default, which is uninformative for the self-employed."""
    table = pd.DataFrame(
        {
            "employment": rng.choice(["employed", "retired", "self-employed"], row_count, p=[0.65, 0.15, 0.2]),
            "region": rng.choice(["east", "north", "south", "west"], row_count),
            "amount": rng.integers(10, 400, row_count) * 100,
        }
    )
    predicted_logit, other_logit = rng.normal(-1.2, 1.8, (2, row_count))
    logit = np.where(table.employment == "self-employed", other_logit, predicted_logit)
    table["probability"] = (1 / (1 + np.exp(-predicted_logit))).round(3).clip(0.001, 0.999)
    table["defaulted"] = rng.random(row_count) < 1 / (1 + np.exp(-logit))
    return table


TABLES = {
    "customers": make_customers,
    "orders": make_orders,
    "survey": make_survey,
    "traffic": make_traffic,
    "loans": make_loans,
}

if __name__ == "__main__":
    for name, make_table in TABLES.items():
        make_table(np.random.default_rng(0)).to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)
