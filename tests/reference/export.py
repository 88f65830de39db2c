"""Print a public data set as CSV, so that R reads the very rows that the tests do."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import dataset

dataset(sys.argv[1]).to_csv(sys.stdout, index=False)
