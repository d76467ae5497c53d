"""Cross-validation the slow way: Local effects fitted afresh without each fold."""

from lc_temperature_plugin.core.models.methods.local.features import Features
from lc_temperature_plugin.core.models.methods.local.folds import held_out_by_refits
from lc_temperature_plugin.core.models.methods.local.whitening import patch_size
from lc_temperature_plugin.core.progress import SILENT


def refitted_skill(trained):
    """What its SKILL stands for."""
    validation, features = trained.validation, Features(trained.data, True)
    size = patch_size(validation.folds.size, validation.block_size)
    periods = zip(trained.data.observed.temperature, validation.outliers)
    return validation.score(
        [held_out_by_refits(features, *each, validation.folds, size, SILENT) for each in periods]
    ).skill
