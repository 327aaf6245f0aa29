# Does each loss win its own metric, and how many training rows does that take on held-out rows?
data:
  dataset: cps1988
split: {kind: holdout, repeats: 20, train_rows: [25, 50, 100, 400, 1600]}
losses: [mse, mae, mape, mspe]
solver: exact
metrics: [rmse, mae, mape, rmspe]
