seed: 0
data:
  sheet: null
  encoding: null
  separator: null
  header: null
  first_line: null
  skip_lines: []
  names: []
  decimal: null
  date_order: null
  missing: []
  path: null
  dataset: null
  synthetic: null
  target: price
  features: null
  ignore: []
  categorical: []
  weight: null
  test_path: null
  totals: error
  polynomial: 1
  interactions: []
  stream: null
  part_rows: 250000
  zero_targets: error
split: {kind: kfold, folds: 2, repeats: 1, test_fraction: 0.2, column: null, gap: 0}
losses:
- {name: mse, link: auto, target_transform: log, l1: 0.0, l2: 0.0, intercept: true, label: log}
solver:
  name: adam
  steps: null
  learning_rate: null
  schedule: null
  batch_size: null
  conditioning: true
  options: {}
metrics: [mape, mae]
