# Four tables share their summary statistics. Do the losses, or the two kinds of R², tell them apart?
data:
  dataset: [anscombe1, anscombe2, anscombe3, anscombe4]
split: none
losses: [mse, huber, mae, mape]
solver: exact
metrics: [r2, pearson_r2, pearson_r]
