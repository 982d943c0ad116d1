"""Backtests of fitted models on the later part of a log."""
