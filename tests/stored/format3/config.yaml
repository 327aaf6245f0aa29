seed: [0, 1]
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
  dataset: cars
  synthetic: null
  target: dist
  features: null
  ignore: []
  categorical: []
  weight: null
  exposure: null
  keep: []
  by: null
  test_path: null
  totals: error
  polynomial: 1
  interactions: []
  stream: null
  part_rows: 250000
  zero_targets: error
split:
  kind: holdout
  folds: 5
  repeats: 1
  test_fraction: 0.2
  column: null
  gap: 0
  train_rows: [30]
model:
- {name: mlp, width: 3, depth: 1}
- {name: trees, rounds: 4}
bias_limit: null
losses:
- {name: mape, floor: 0.0, drop_zeros: false, smoothing: 0.0, link: auto, target_transform: none, l1: 0.0, l2: 0.0, intercept: true}
solver:
  name: adam
  steps: 4
  learning_rate: null
  schedule: null
  batch_size: null
  conditioning: true
  options: {}
  clip_norm: null
  warmup: null
  early_stopping: null
  record_every: null
metrics: [mape]
