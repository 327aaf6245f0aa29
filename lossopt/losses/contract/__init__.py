"""`losses.check`: what every loss must do."""
