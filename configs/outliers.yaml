# How many outliers can each loss bear, and does it matter where they lie?
data:
  synthetic: {kind: contaminated, rows: 200, fraction: 0.2, leverage: false}
split: none
losses: [mse, huber, mae, tukey]
solver: exact
metrics: [median_ae, mae, rmse]
