"""From a file or a data frame to numeric features, targets and task labels.

`formats` reads a file's raw rows, and `tables.Table` gives them by column name. `roles` says which
columns are the task, the target and the features, and `table_dataset` makes training rows of them.
The estimators start from `frames`, which accepts any data frame or array.

Either way, `schema.Schema` then learns each column's type (`inference`) and encodes it (`column`),
for training rows and new rows alike. `cells`, `numbers`, `dates` and `values` parse single cells.
"""
