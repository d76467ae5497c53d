"""The ways to fit a model, and the cross-validation that scores them all alike."""
