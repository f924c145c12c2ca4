"""Predictors: recipes that compute any subset of their features on any part of the grid."""
