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
  target: cost
  features: [size, kind]
  ignore: []
  categorical: []
  weight: null
  exposure: years
  keep: [id]
  by: kind
  test_path: null
  totals: error
  polynomial: 1
  interactions: []
  stream: null
  part_rows: 250000
  zero_targets: error
split: {kind: time, folds: 2, repeats: 1, test_fraction: 0.2, column: day, gap: 0}
model: linear
bias_limit: 0.1
losses:
- {name: mae, smoothing: 0.0, link: log, target_transform: none, l1: 0.0, l2: 0.0, intercept: true, model: splines, label: curved}
solver:
  name: exact
  steps: null
  learning_rate: null
  schedule: null
  batch_size: null
  conditioning: true
  options: {}
metrics: [mae, bias]
