"""Tables as people save them: CSV, TSV, workbooks and vector files, read by one function."""

from standmap.tables.read import read_table
from standmap.tables.table import Table
from standmap.tables.write import write_csv

__all__ = ["Table", "read_table", "write_csv"]
