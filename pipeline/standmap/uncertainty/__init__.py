"""How far a model can be trusted: importance, intervals, applicability and the correlation of its errors."""
