# Can the training loss keep falling while the metric gets worse?
data:
  synthetic: {kind: skewed, rows: 4000, noise: 0.7}
split: {kind: holdout, test_fraction: 0.5}
losses:
  - mse
  - {name: mape, solver: exact}
# Without conditioning, training starts from zero coefficients, as a textbook loop does.
solver: {name: sgd, learning_rate: 0.02, schedule: constant, steps: 600, conditioning: false}
metrics: [mape, rmse]
