"""Model forms, each of which turns training rows and a loss into a predictor."""

from lossopt.design.predictor import Predictor
from lossopt.models.form import Fitted, ModelForm, Training
from lossopt.models.network.form import Network

__all__ = ["Fitted", "ModelForm", "Network", "Predictor", "Training"]
