"""Local effects, the default method. docs/method.md gives the model."""
