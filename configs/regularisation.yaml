# Can a penalised loss beat training on the metric itself?
data:
  synthetic: {kind: gaussian, rows: 2000, noise: 3}
  polynomial: 5  # far more terms than the true line needs
  interactions: true
split: {kind: holdout, repeats: 20, test_fraction: 0.5, train_rows: 40}
losses:
  - {name: mse, l2: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]}
  - {name: mse, l2: auto, label: tuned}
solver: exact
metrics: [mse]
