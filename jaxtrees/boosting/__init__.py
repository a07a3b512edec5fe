"""Boosting as loops of rounds in compiled code. `functional` and the estimators both run these."""
