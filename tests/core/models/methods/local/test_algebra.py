"""The quick linear algebra against the textbook's dense formulas."""

from dataclasses import replace

import numpy as np
import pytest
from planted import field, landscape
from scipy import fft, ndimage, signal, stats

from lc_temperature_plugin.core.models.methods.local import detail, regression, whitening
from lc_temperature_plugin.core.models.methods.local.design import Design
from lc_temperature_plugin.core.models.methods.local.features import Features, blurred
from lc_temperature_plugin.core.models.methods.local.fronts import Front
from lc_temperature_plugin.core.models.methods.local.kernel import Instrument, Kernel
from lc_temperature_plugin.core.models.methods.local.kernel_search import kernel_step
from lc_temperature_plugin.core.models.methods.local.learner import Learner
from lc_temperature_plugin.core.models.methods.local.regression import Factor, Term
from lc_temperature_plugin.core.models.methods.local.whitening import Whitener
from lc_temperature_plugin.core.progress import SILENT

SATELLITE = Instrument(cell=1000, stretch=1, footprint=None, is_sensor=True, is_air=False)


@pytest.fixture
def problem():
    """Terms, a target and patterns over more patches than one chunk, and the design matrix that they stand for."""
    random = np.random.default_rng(0)
    patterns = np.hstack([np.ones((130, 1)), random.standard_normal((130, 4))])
    terms = [Term(random.standard_normal((130, 3, count)), used) for count, used in ((2, 5), (3, 1), (1, 1), (2, 3))]
    columns = [
        (term.features[..., feature] * patterns[:, pattern, None]).ravel()
        for term in terms
        for feature in range(term.features.shape[-1])
        for pattern in range(term.patterns)
    ]
    dense = np.array(columns).T
    target = dense @ random.normal(0, 0.5, len(columns)) + random.standard_normal(len(dense))
    return terms, target.reshape(130, 3), patterns, dense


def test_normal_equations_and_fitted_values(problem):
    terms, target, patterns, dense = problem
    gram, moment, squares = regression.normal_equations(terms, target, patterns)
    np.testing.assert_allclose(gram, dense.T @ dense, atol=1e-9)
    np.testing.assert_allclose(moment, target.ravel() @ dense, atol=1e-9)
    assert squares == pytest.approx((target**2).sum())
    np.testing.assert_allclose(regression.projections(terms, terms[1].features, patterns), gram[:, 10:13], atol=1e-9)
    coefficients = np.arange(dense.shape[1]) / 10
    np.testing.assert_allclose(
        regression.fitted(terms, coefficients, patterns).ravel(), dense @ coefficients, atol=1e-4
    )


def test_the_posterior_and_the_evidence(problem):
    terms, target, patterns, dense = problem
    prior = np.geomspace(1e-3, 10, dense.shape[1])
    result = regression.posterior(regression.normal_equations(terms, target, patterns), prior)
    covariance = np.linalg.inv(dense.T @ dense + np.diag(1 / prior))
    np.testing.assert_allclose(result.deviations(result.standardised(np.eye(len(prior)))), covariance, atol=1e-10)
    np.testing.assert_allclose(result.mean, covariance @ dense.T @ target.ravel(), atol=1e-8)
    np.testing.assert_allclose(result.determined, np.diag(covariance @ dense.T @ dense), atol=1e-8)
    marginal = stats.multivariate_normal(cov=np.eye(len(dense)) + dense * prior @ dense.T).logpdf(target.ravel())
    assert result.evidence == pytest.approx(marginal + len(dense) / 2 * np.log(2 * np.pi), abs=1e-6)


def test_the_learned_prior_is_the_one_with_most_evidence(problem):
    terms, target, patterns, dense = problem
    equations, ones = regression.normal_equations(terms, target, patterns), np.ones(dense.shape[1])
    learned = regression.learn_prior(equations, 100 * ones, [Factor(ones.astype(int), 1e-6)], [np.ones(2)], 20)
    tried = np.geomspace(0.01, 100, 400)
    best = max(tried, key=lambda variance: regression.posterior(equations, variance * ones).evidence)
    assert learned.prior == pytest.approx(best * ones, rel=0.03)


def test_whitening_is_generalised_least_squares_with_the_residuals_spectrum():
    random, shape = np.random.default_rng(0), (96, 100)
    rows, columns = np.indices(shape)
    power = 0.05 + 1 / (1 + (np.hypot(rows / 96, columns / 100) / 0.1) ** 2) ** 2 * 40
    residual = fft.idctn(np.sqrt(power) * random.standard_normal(shape), norm="ortho")
    whitener = Whitener(residual, SATELLITE, keeps_level=True)
    for scale in 0, 1, 3:
        regressor = field(random, shape, scale)
        exact = (fft.dctn(regressor, norm="ortho") ** 2 / power).sum()  # xᵀ C⁻¹ x
        assert (whitener(regressor) ** 2).sum() == pytest.approx(exact, rel=0.15)


def test_a_filter_that_is_flat_beyond_long_waves_needs_only_those(monkeypatch):
    random, shape = np.random.default_rng(0), (203, 251)
    residual = np.where(field(random, shape, 5) > 1, np.nan, field(random, shape, 2) + 3 * field(random, shape, 20))
    landsat, values = replace(SATELLITE, cell=30, resolves_cells=False), field(random, shape, 1)
    quick = Whitener(residual, landsat, keeps_level=False)
    assert 0 < max(map(len, quick._waves)) < 30
    monkeypatch.setattr(whitening, "_FEW_WAVES", 0)
    expected = Whitener(residual, landsat, keeps_level=False)(values)
    np.testing.assert_allclose(quick(values), expected, atol=whitening._SAME_GAIN * expected.std())


def test_values_in_gaps_do_not_count():
    random = np.random.default_rng(0)
    residual, values = field(random, (40, 41), 2), field(random, (40, 41), 1)
    gaps = field(random, (40, 41), 3) > 0.7
    whitener = Whitener(np.where(gaps, np.nan, residual), SATELLITE, keeps_level=False)
    np.testing.assert_array_equal(whitener(values + 100 * gaps), whitener(values))
    assert not whitener(values)[gaps].any()


def test_kernels_against_direct_convolution():
    kernel = Kernel.of(replace(SATELLITE, is_sensor=False), np.array([1.3, -0.7, 2, 0.2, 0, 0, 0, 0.5, 0]))
    np.testing.assert_allclose(kernel.measured, signal.convolve2d(kernel.spillover, kernel.point_spread), atol=1e-12)
    assert kernel.measured.sum() == pytest.approx(1)
    offsets = np.indices(kernel.measured.shape) - len(kernel.measured) // 2
    assert (offsets * kernel.measured).sum((1, 2)) == pytest.approx((-0.7 + 0.2 * 3 / 3, 2), abs=0.01)
    values = field(np.random.default_rng(0), (50, 60), 1)
    np.testing.assert_allclose(blurred(values, kernel.measured), ndimage.convolve(values, kernel.measured), atol=1e-5)


def test_a_kernel_step_leads_back_from_a_wrong_shift():
    data = landscape(spillover=lambda effect: ndimage.gaussian_filter(effect, 1), noise=0.02)
    learner = Learner(Features(data, True), data.observed.temperature[0], ~data.observed.known, 4, SILENT)
    learner.explore()
    kernel = learner.form.kernel
    moved = Kernel.of(kernel.instrument, kernel.parameters + 0.1 * np.eye(len(kernel.parameters))[1])
    state = learner._fit(learner.form._replace(kernel=moved), learner.state.priors, 0)
    step = kernel_step(state.design, state.solution)
    assert step.gain == pytest.approx(learner.state.score - state.score, rel=0.2)


@pytest.mark.parametrize("change", ["kernel", "error_threshold", "fronts", "rough"])
def test_a_design_that_borrows_from_another_equals_a_fresh_one(change):
    data = landscape()
    learner = Learner(Features(data, True), data.observed.temperature[0], ~data.observed.known, 4, SILENT)
    learner.explore()
    shape = np.array([0, 5.0, 1])
    earlier = learner._fit(learner.form._replace(fronts=[Front(shape, shape, shape)]), learner.state.priors, 0).design
    kernel = earlier.form.kernel
    changes = {
        "kernel": Kernel.of(kernel.instrument, kernel.parameters + 0.1),
        "error_threshold": 0.1,
        "fronts": [Front(shape[::-1], shape, shape), *earlier.form.fronts],
        "rough": False,
    }
    given = learner.features, earlier.form._replace(**{change: changes[change]}), learner.patches, learner.temperature
    np.testing.assert_array_equal(Design(*given, earlier).equations.gram, Design(*given).equations.gram)


def test_a_resumed_fit_ends_as_the_first_did():
    data = landscape()
    first, second = (
        Learner(Features(data, True), data.observed.temperature[0], ~data.observed.known, 4, SILENT) for _ in range(2)
    )
    first.explore()
    checkpoint = first.fill_in()
    first.refine()
    second.resume(checkpoint)
    second.refine()
    np.testing.assert_array_equal(second.state.solution.mean, first.state.solution.mean)


def test_kriging():
    random, shape, variance, smoothing = np.random.default_rng(0), (7, 8, 2), 0.3, 1.4
    roots = random.standard_normal((*shape, 2))
    gram, score = (roots @ roots.swapaxes(2, 3)).astype("f4"), random.standard_normal(shape).astype("f4")
    units = np.eye(score.size).reshape(-1, *shape)
    smooth = ndimage.gaussian_filter(units, (0, smoothing, smoothing, 0)).reshape(score.size, -1)
    prior = 4 * np.pi * smoothing**2 * variance * smooth @ smooth.T
    information = (gram @ units[..., None]).reshape(score.size, -1)
    exact = prior @ np.linalg.solve(np.eye(score.size) + information @ prior, score.ravel())
    np.testing.assert_allclose(detail._kriged(gram, score, variance, smoothing).ravel(), exact, atol=5e-3)
