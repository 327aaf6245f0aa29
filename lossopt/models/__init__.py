"""Model forms, each of which turns training rows and a loss into a predictor."""

from lossopt.design.predictor import Predictor
from lossopt.models.form import Fitted, ModelForm, Training

__all__ = ["Fitted", "ModelForm", "Predictor", "Training"]
