# Does lossopt reproduce published regression results?
data:
  dataset: engel
split: none
losses:
  - mae
  - {name: quantile, level: [0.05, 0.25, 0.5, 0.75, 0.95]}
solver: exact
metrics: [mae, pearson_r]
