"""Data in partitions, on Dask. This room is imported only when such data are met.

It has no statistics of its own. It gives the rooms below rows whose sums are passes, and takes
over the few of their functions that are marked `singledispatch`.

| Step                                | Modules                                     |
|-------------------------------------|---------------------------------------------|
| Passes over the partitions          | passes, lockstep, parts                     |
| Columns, read alike everywhere      | columns, table                              |
| Learning the design and the outcome | learning, summaries, survey, examples, bins |
| The fit                             | fitting, pilot, rows, record                |
| Its special cases                   | clusters, separation                        |
| Results                             | comparison, prediction, curves, folds       |
"""

from glmreport.partitioned.fitting import fit_formula

__all__ = ["fit_formula"]
