# Are the children of tall parents as tall as their parents?
data:
  dataset: galton
split: none
losses: [mse]
solver: exact
metrics: [rmse, pearson_r2]
