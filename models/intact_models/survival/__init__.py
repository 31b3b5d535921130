"""Arithmetic on censored times that needs no model."""
