"""Air temperature, learned from stations and traverses. docs/method.md gives the model; `training` is the way in."""
