"""One file for each tool of the Processing toolbox: parameters in, one call, outputs out."""
