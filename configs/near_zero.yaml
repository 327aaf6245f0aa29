# What do targets near zero do to percentage errors, and which remedies help?
data:
  synthetic: {kind: near_zero, rows: 2000, noise: 0.5}
split: none
losses:
  - mape
  - {name: mape, drop_zeros: true, label: dropped}
  - {name: mape, floor: 1.0, label: floored}
  - {name: mae, label: wape}  # WAPE is MAE divided by a constant, so MAE trains for it
  - smape
solver: exact
metrics: [wape, mape, smape, bias]
