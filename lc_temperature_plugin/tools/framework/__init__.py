"""How a tool is declared, run, and called from a script."""
