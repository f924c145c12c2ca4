"""Totals and means of a map, for the whole area and its zones, with their errors."""
