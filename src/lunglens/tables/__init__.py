"""Tables as people save them, in and out."""

from lunglens.tables.cells import is_blank, normalise_column, parse_number, parse_yes_no
from lunglens.tables.reader import read_table
from lunglens.tables.table import Row, Table, TableError
from lunglens.tables.writer import CsvWriter, csv_writer, write_csv

__all__ = [
    "CsvWriter",
    "Row",
    "Table",
    "TableError",
    "csv_writer",
    "is_blank",
    "normalise_column",
    "parse_number",
    "parse_yes_no",
    "read_table",
    "write_csv",
]
