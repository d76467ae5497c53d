"""The scikit-learn methods. Only fitting and importing them needs scikit-learn."""
