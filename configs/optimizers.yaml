# How quickly does each optimizer reach the OLS solution on raw, badly scaled columns?
data:
  dataset: cars
split: none
losses:
  - {name: mse, label: sgd, solver: {name: sgd, learning_rate: 0.003, schedule: constant, steps: 300, conditioning: false}}
  - {name: mse, label: momentum, solver: {name: momentum, learning_rate: 0.003, schedule: constant, steps: 300, conditioning: false}}
  - {name: mse, label: adam, solver: {name: adam, learning_rate: 0.3, schedule: constant, steps: 300, conditioning: false}}
  - {name: mse, label: lbfgs, solver: {name: lbfgs, steps: 300, conditioning: false}}
metrics: [rmse]
