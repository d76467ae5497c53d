"""The tuning numbers of the fit to points. benchmarks/points_accuracy.py measures the result."""

import numpy as np

# The kernel is a mix of Gaussian bells. Their standard deviations are close enough for any smooth curve between them.
REACHES = 12.0 * 1.55 ** np.arange(11)  # m, up to 960
BELL_RADIUS = 3.0  # standard deviations
LEAST_KERNEL = 0.015  # of an effect: so much of its faint outskirts is cut off, so that an effect has an edge
CELL = 30.0  # m: the widest kernel then has a radius of under 100 cells, which keeps an edit in the panel quick
KERNEL_MODES = 4  # error components of the kernel's shape; more change no interval by 1%

# The prior: the mean and standard deviation of each parameter. Weights over log reach form a near and a far hump.
PRIOR = np.array(
    [
        (np.log(70), 0.9),  # log m of the near hump: a street to a block
        (np.log(330), 0.7),  # log m of the far hump: a quarter
        (np.log(0.4), 0.6),  # log width of both: from one bell to an exponential's long tail
        (0.0, 2.4),  # log odds of the far hump: either may be all but absent
        (np.log(1.5), 1.0),  # log °C by which classes follow USUAL_WARMTH, with either sign
        (np.log(0.7), 0.8),  # log °C by which each class departs from that
    ]
)
LEAST_WIDTH = 0.12  # of a hump, so that it moves smoothly from bell to bell
# How the roles usually rank in the air. The data decides the sign and size, and whether the ranking holds at all.
USUAL_WARMTH = {"bare": 0.3, "green": -0.1, "trees": -0.5, "water": -0.4}
USUAL_WARMTH |= dict.fromkeys(("built", "homes", "buildings", "paved"), 1.0)
LOOSELY_RANKED = 1.5  # times as far may water, which lags the day, and classes without a role depart from it

# Errors. Variances are relative to a place's own error, the nugget.
NUGGET, NUGGET_STRENGTH = 0.1, 2.0  # °C of its prior, and how many places that is worth
USUAL_NUGGET = 0.25  # °C: the error of a station's mean is weighed against this
INTENSITY_SPREAD = 0.5  # the prior's standard deviation: contrasts all but vanish in wind, and double on calm nights
FREE = 1000.0  # the variance of levels, drift and covariates, which leaves them to the data
BACKGROUND_LENGTHS = 400.0 * 1.7 ** np.arange(9)  # m; shorter variation is the nugget's
BACKGROUND_VARIANCES = 0.1 * 2.5 ** np.arange(12)
SHARED_VARIANCES = 0.1 * 3.0 ** np.arange(8)  # of errors that a ride or a group has in common
SHARED_LENGTHS = (50.0, 100.0, 200.0, 500.0)  # m along a ride
# Standard errors that no amount of data removes: straight lines and one round kernel of bells are approximations.
FORM_ERROR = 0.03  # of an effect
REACH_ERROR = 0.15  # of all reaches
TAIL_ERROR, TAIL_REACH = 0.03, 330.0  # of an effect, and the metres at which so much may lie unseen
SKEW = 1.25  # widens the kernel's errors: its weights are skewed, and intervals are symmetric

# The size of the computation.
MOST_PLACES = 1200  # its time grows with their cube; more stations or readings are pooled
MOST_TRIED, MOST_KEPT = 120, 24  # covariances of the errors
NEGLIGIBLE = 4.0  # log evidence below the best
PRIOR_DRAWS, ROUNDS, ROUND_DRAWS = 512, 6, 256  # of the importance sampler
LEAST_EFFECTIVE = 25  # draws that a proposal is fitted to
FOLD_THINNING = 4  # a fold's prediction needs only a mean, so fewer draws

# Stations.
LEAST_PLACES = 8  # with fewer, no fold could be scored
OUTLIER_SCORE, LEAST_OUTLIER = 4.0, 0.7  # robust standard deviations and °C by which an outlier departs from the rest
