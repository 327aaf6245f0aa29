"""Studies: config -> plan -> folds -> results -> comparisons -> a ResultTables."""
