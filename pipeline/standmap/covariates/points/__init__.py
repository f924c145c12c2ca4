"""`kind: points`: samples and stations, interpolated."""
