"""Studies: config -> plan -> folds -> outcomes -> comparisons -> a Record."""
