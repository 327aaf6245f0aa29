# Is giving every loss the same optimizer, rate and number of steps a fair comparison?
data:
  dataset: cars
split: none
losses: [mse, mae, mape]
solver: {name: sgd, learning_rate: 0.003, schedule: constant, steps: 300, conditioning: false}
metrics: [mape]
