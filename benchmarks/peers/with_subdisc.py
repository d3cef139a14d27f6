"""Prints SubDisc's best quality: python -m peers.with_subdisc FILE COLUMN VALUE"""

import sys
from types import SimpleNamespace

import pandas as pd
from subdisc import build_subdisc_search

path, column, value = sys.argv[1:]
table = pd.read_parquet(path)
numbers = table.select_dtypes("number").join(table[column])
search = build_subdisc_search(numbers, SimpleNamespace(column=column, positive=value), "lbca")
search.run(verbose=False)
print(search.asDataFrame().Quality[0])
