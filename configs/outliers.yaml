# How many outliers can each loss bear, and does it matter where they lie?
seed: [0, 1, 2, 3, 4]
data:
  synthetic:
    kind: contaminated
    rows: 200
    fraction: [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4]
    leverage: [false, true]
split: none
losses: [mse, huber, mae, tukey]
solver: exact
metrics: [median_ae, mae, rmse]
