"""The parameters and steps that several tools share."""
