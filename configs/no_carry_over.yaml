# Can the loss that suits a line be the wrong one for a network and for trees?
# It needs `pip install 'lossopt[trees]'`.
data:
  synthetic: {kind: stepped, rows: 1500, features: 6, fraction: 0.2}
split: {kind: holdout, test_fraction: 0.8}  # few rows to learn from, many to judge on
model: [linear, mlp, trees]
losses: [mse, mae]
metrics: [rmse]
