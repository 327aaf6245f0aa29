# MAE has no derivative at zero error. How close to its optimum can gradient descent get?
data:
  dataset: engel
split: none
losses:
  - {name: mae, label: constant_step}
  - {name: mae, label: decaying_step, solver: {schedule: exponential}}
  - {name: mae, smoothing: [100, 10, 1]}
  - {name: mae, label: exact, solver: exact}
solver: {name: sgd, learning_rate: 0.3, schedule: constant, steps: 1000}
metrics: [mae]
