# Weekly wages are skewed, and the model is judged on percentage error. Which loss should train it?
data:
  dataset: cps1988
split: {kind: kfold, folds: 5}
losses:
  - mse
  - mae
  - huber
  - mape
  - mspe
  - {name: mse, target_transform: log, label: log_mse}
metrics: [mape, mae, rmse, r2, bias]  # the first one decides
