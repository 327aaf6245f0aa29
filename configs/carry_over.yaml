# When does the linear model's verdict carry over to a network and to trees, and when not?
# Here it does; in no_carry_over.yaml it does not. Both need `pip install 'lossopt[trees]'`.
data:
  dataset: cps1988
split: {kind: holdout, train_rows: 2000}
model: [linear, mlp, trees]
losses: [mse, mape]
metrics: [mape]
