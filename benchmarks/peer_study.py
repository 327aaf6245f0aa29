"""What an analyst would write instead of a study: 25 fits, with no scores, curves or report."""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import HuberRegressor, LinearRegression
from sklearn.model_selection import KFold
from statsmodels.regression.quantile_regression import QuantReg

table = pd.read_csv(sys.argv[1])
y = table.pop("y").to_numpy()
X = pd.get_dummies(table, drop_first=True).to_numpy(float)
for train, _ in KFold(5, shuffle=True, random_state=0).split(X):
    Z, targets = (X[train] - X[train].mean(axis=0)) / X[train].std(axis=0), y[train]
    A = np.column_stack([np.ones(len(Z)), Z])
    LinearRegression().fit(Z, targets)
    HuberRegressor(alpha=0, max_iter=1000).fit(Z, targets)
    QuantReg(targets, A).fit(0.5)
    QuantReg(targets, A).fit(0.9)
    QuantReg(np.ones(len(A)), A / targets[:, None]).fit(0.5)  # MAPE
