"""Regressors as scikit-learn estimators, and the saved model."""
