# Does each loss win its own metric, and how many training rows does that take on held-out rows?
data:
  dataset: cps1988
split: {kind: holdout, repeats: 20, test_fraction: 0.9}
losses: [mse, mae, mape, mspe]
solver: exact
metrics: [rmse, mae, mape, rmspe]
