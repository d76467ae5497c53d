"""Questions put to a model: its table of effects, the best method, the best plan and the best sites."""
