"""The tuning numbers of Local effects. docs/accuracy.md measures what each mechanism is worth."""

# Scales. A *step* is a cell or, where cells are smaller, LEAST_STEP.
LEAST_STEP = 125.0  # m: keeps reaches the same on any finer grid, at about the footprint of Landsat
LEAST_CELL = 10.0  # m: smaller cells count as this large, which bounds the kernels' memory
EDGE_WIDTH = 30.0  # m: a cell's side over this is the edge term's steepness; it keeps lakes alike at all cell sizes
SHORTEST_VARIATION = 15_000.0  # m: with small pixels, finer variation is one lake or wood differing from the next
TELLING_WAVELENGTH = 700.0  # m: with small pixels, shorter waves count no more than this one; users draw whole sites

# The sensor, in units of USUAL_BLUR or of a cell, whichever is larger.
USUAL_BLUR = 70.0  # m: Landsat's standard deviation, after its resampling
FOOTPRINT_BLUR = 0.65  # that standard deviation over the stated footprint
MOST_BLUR = 2.5  # beyond this, blur cannot be told from weather
MOST_SHIFT = 5  # a wrong datum or corner moves a map by less
SHIFT_GAIN = 20.0  # χ² that the best of the 121 shifts hardly reaches by chance
LEAST_EDGE_BLUR = 0.5  # cells: with less blur, the edge term is the same map as the first curve

# Spill-over: Gaussian bells, each with the odds of what goes into it against what stays in the cell.
REACHES = (0.8, 1.5, 3.0, 6.0)  # steps: doubling, so that any reach between is a mix of two
BLURS_TO_A_REACH = 2.0  # a narrower bell is the sensor's
BLURS_TO_A_TAIL = 5.0  # a sensor's oblique views reach this far: MODIS's pixels grow to nearly five times their size
HIDDEN_ODDS = 0.03  # the standard deviation of what such a bell may hold all the same
MOST_ODDS = 10.0
# For each bell: the least odds, the prior's mean and its standard deviation. Air carries an effect far. For other
# temperatures, a mean below zero asks for clear evidence before the widest bell gets any weight.
AIR_ODDS = ((0.001, 0.0, 1.0), (0.0, 0.0, 1.0), (0.0, 0.0, 0.7), (0.0, 0.0, 0.7))
OTHER_ODDS = ((0.001, 0.0, 1.0), (0.0, 0.0, 1.0), (0.0, 0.0, 0.7), (0.0, -0.2, 0.15))
WIDE_EVIDENCE = 3.0  # log evidence at which the two widest bells are as likely as not; weather alone gave up to 2.4
WIDE_PART = 0.1  # of the area's side: a bell that is wider needs as much evidence
LEAST_WIDE_ODDS = 0.03  # less is not worth the width of their kernel
LEAST_DOUBT, DOUBT_PER_ODDS, TAIL_DOUBT = (
    0.12,
    3.0,
    1.0,
)  # a wide bell's standard error, if the data is silent: see `Kernel.doubt`
MOST_DOUBT = 0.35  # of the odds, beyond their own size: spill-over cannot undo what stays in the cell
DRIFT = 0.5  # reaches: the prior's standard deviation of a bell's centre, for wind
UNLOCATED = 0.7  # with more of an effect in the widest bell, it may as well be weather
WEATHER_REACHES = (5, 12)  # steps: from just under the widest bell upwards
COAST_REACH = 1.5  # cells over which the sea is felt beyond its own

# The size of the regression, which bounds its time.
MAJOR_CLASSES = 10  # the others get a straight line and LEAST_PATTERNS
INTERACTING_CLASSES = 6
LEAST_PATTERNS, MOST_PATTERNS = 10, 100
CELLS_FOR_A_PATTERN = 40
MOST_PATCHES = 4000  # leaves 40 to a pattern

# Priors. Standard deviations start as parts of the typical effect, and are then learned from the data.
PRIOR_SIZES = {
    "slope": 1.0,
    "curve": 0.15,  # a slope then seldom changes sign as a share grows
    "fine curve": 0.04,
    "interaction": 0.1,
    "step": 0.4,
    "step curve": 0.06,
    "edge": 1.0,
    "weather": 0.02,  # small, or it hides wide spill-over. It grows quickly where weather does follow land cover.
}
VARIATION, VARIATION_DECAY = 0.15, 0.6  # of the broadest patterns, and from band to band
PRIOR_STRENGTHS = (0.5, 3.0, 3.0)  # observations that the start is worth: for a band, a class and a pattern
UNKNOWN_CLASS = 2.0  # a class without evidence may lie this many typical effects from the others

# Noise.
RING_COEFFICIENTS = 24  # estimate a ring's power to 30%
RING_WIDTH = 1.25  # a ratio of frequencies
NOISE_FLOOR, FLOOR_FREQUENCY = 0.03, 0.125  # no wave is taken to hold less than this part of the power at 8 cells
WEIGHT_REACH = 6.0  # cells: 450 squares estimate a local variance to 7%

# What must be clear in the data before it enters the model.
LEAST_GAIN = 1.0  # log posterior: a kernel's step for less follows the noise, and adds to odds that are at zero
ERROR_THRESHOLDS = (0.0, 0.01, 0.02, 0.035, 0.06, 0.1, 0.16)  # parts of a cell
ERROR_GAIN = 12.0  # χ² that the best of them hardly reaches by chance
DETAIL_SIGNIFICANCE = 3.0  # standard errors by which neighbouring patches must agree in their misfit
MOST_FRONTS = 3
BORROWED_PENALTY = 3.0  # log evidence asked of another period's front

# Fronts.
LEAST_VARIATION = 40.0  # χ² that smooth variation must explain before a front is looked for
FRONT_HANDICAP = 80.0  # log evidence by which a roughly placed front may trail the smooth fit; real ones led it
LEAST_ABRUPT = 0.15  # the part of the evidence that must lie clear of the front, or it is a mere slope
LARGEST_ISLAND, ISLAND_GAIN = 0.1, 25.0  # a smaller part of the area must explain this much χ²
LEEWAY = 0.04  # of the area's side: how far a tidied front may still move
TYPICAL_WIDTH = 2.0  # cells over which the prior expects a front to rise

# Detail.
SMOOTHINGS = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)  # patches
UNSEEN = 0.015  # the part of the variance that lies within patches, however much is known of them

# Intervals.
DRAWS = 48  # error components that are stored; they give a standard error to 10%
FORM_ERROR = 0.02  # of an effect: what no amount of data removes, as the kernel's and curves' shapes are approximate
UNLOCATED_ERROR = 0.6  # of an effect that may be weather, so that its interval includes zero
