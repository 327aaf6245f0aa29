# What does each loss estimate on a skewed target, and why does MAPE forecast low?
data:
  synthetic: {kind: skewed, rows: 50000, noise: [0.2, 0.4, 0.6, 0.8, 1.0]}
split: none
losses: [mse, mae, mape, mspe]
solver: exact
metrics: [mape, bias]
