"""What a finished project did, measured from the scenes before and after it."""
