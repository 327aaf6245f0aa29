# Weekly wages are skewed, and the model is judged on percentage error. Which loss should train it?
data:
  dataset: cps1988
metrics: [mape, mae, rmse, r2, bias]  # the first one decides
# With no `losses`, every loss that suits the targets is tried, additive and multiplicative.
