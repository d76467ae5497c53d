"""Cross-validation the slow way: Local effects fitted afresh without each fold."""

import numpy as np

from lc_temperature_plugin.core.models.methods.local.features import Features
from lc_temperature_plugin.core.models.methods.local.kernel import Kernel
from lc_temperature_plugin.core.models.methods.local.kernel_search import kernel_step
from lc_temperature_plugin.core.models.methods.local.learner import Learner
from lc_temperature_plugin.core.models.methods.local.terms import Terms
from lc_temperature_plugin.core.models.methods.local.whitening import patch_size
from lc_temperature_plugin.core.models.scores import FOLDS
from lc_temperature_plugin.core.progress import SILENT


def refitted_skill(trained):
    """What its SKILL stands for."""
    validation, features = trained.validation, Features(trained.data, True)
    held_out = np.zeros(trained.data.observed.temperature.shape)
    for temperature, outliers, explained in zip(trained.data.observed.temperature, validation.outliers, held_out):
        for held in (validation.folds == fold for fold in range(FOLDS)):
            size = patch_size(held.size, validation.block_size)
            learner = Learner(features, np.where(held, np.nan, temperature), outliers & ~held, size, SILENT)
            learner.explore()
            learner.fill_in()
            learner.refine()
            design, solution, _ = learner.state
            step, kernel = kernel_step(design, solution), design.form.kernel
            kernel = Kernel.of(kernel.instrument, kernel.parameters + step.change)
            terms = Terms(features, design.form._replace(kernel=kernel, error_threshold=0))
            explained[held] = terms.explained(solution.mean + step.change @ step.pull)[held]
    return validation.score(held_out).skill
