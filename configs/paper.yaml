# How does a loss of your own fare, over optimizers, seeds, tables and training sizes?
# It needs its plug-in: lossopt run configs/paper.yaml --plugin configs/fair_loss.py
seed: [0, 1, 2, 3, 4]
data:
  dataset: [engel, galton, cps1988]
split: {train_rows: [25, 50, 150]}
losses: [fair]
solver: {name: [adam, sgd, lbfgs]}
metric: mae
