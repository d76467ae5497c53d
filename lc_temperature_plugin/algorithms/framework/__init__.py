"""What the algorithms share: parameters, one run, and saving its outputs."""
