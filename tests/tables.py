"""Small tables that several tests share."""

import numpy as np
import pandas as pd


def tennis():
    """Quinlan's 14 days (Induction of Decision Trees, 1986, table 1)."""
    columns = {
        "outlook": ("ssorrrossrsoor", ["sunny", "overcast", "rain"]),
        "temperature": ("hhhmcccmcmmmhm", ["hot", "mild", "cool"]),
        "humidity": ("hhhhnnnhnnnhnh", ["high", "normal"]),
        "wind": ("wswwwsswwwssws", ["weak", "strong"]),
        "play": ("nnyyynynyyyyyn", ["yes", "no"]),
    }
    X = pd.DataFrame(
        {
            name: [{w[0]: w for w in words}[c] for c in cells]
            for name, (cells, words) in columns.items()
        }
    )
    return X.drop(columns="play"), X["play"]


def mixed(seed, n=300, levels="abcde"):
    """Every kind of column, each with blanks, and a noisy target that depends on all."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "odd 'name' $x$": rng.choice([*levels, 'say "hi" AND \\ {x}\n'], n),
            "flag": pd.array(rng.random(n) < 0.5, "boolean"),
            "count": pd.array(rng.integers(0, 6, n), "Int64"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n), "h"),
        }
    )
    y = (
        X["size"]
        + X.iloc[:, 1].isin(["a", "d"])
        + X["flag"]
        + X["count"] % 2
        + (X["day"].dt.day > 2)
    )
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy(float) + rng.normal(size=n)


def spheres():
    """Hastie, Tibshirani and Friedman's figure 10.2: 2,000 training rows and 10,000 test rows."""
    X = np.random.default_rng(0).normal(size=(12_000, 10)).astype(np.float32)
    y = (X**2).sum(1) > 9.34
    return X[:2000], y[:2000], X[2000:], y[2000:]
