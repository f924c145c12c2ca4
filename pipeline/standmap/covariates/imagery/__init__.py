"""`kind: imagery`: optical scenes, their composite, and spectral indices."""
