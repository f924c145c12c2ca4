"""`kind: terrain`: what can be derived from a digital elevation model."""
