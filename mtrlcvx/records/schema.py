"""Every field of a model file of format 3. The outermost record is `EstimatorRecord`.

A record is a dictionary of plain data: numbers, text, arrays, tables, and lists of them. The field
names are the file's own, and are independent of the classes that are built from them. Users hold
files with these names, so none may change its spelling or its meaning. To change one, raise the
format and add a step to `mtrlcvx.storage.migrations`.

Throughout, K is the number of tasks, d the number of features, and Ω the covariance of the tasks.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

from ..data import Array, Indices, Mask, Matrix

if TYPE_CHECKING:
    import pandas as pd


class CallRecord(TypedDict):
    """A built-in model, loss or statement, as the public call that makes it.

    `kind` is a name such as "kmtrl", "huber" or "order". An argument may hold further calls.
    """

    kind: str
    arguments: dict[str, object]


class ConstraintRecord(TypedDict):
    """How one constraint on Ω stands at the solution. A user's own is kept as its description."""

    statement: object
    slack: float
    multiplier: float
    met: bool
    binding: bool
    price: float | None  # How far the objective would fall without the constraint.
    margin: float | None  # By how much a statement's inequalities were required to hold.


class CompactRecord(TypedDict):
    """A mixed model's coefficients: scales[k] · common[groups[k]], plus row k of every part."""

    common: Array  # G × d. The first is the shared component, and the rest are for added tasks.
    groups: Indices  # K
    scales: Array  # K
    parts: dict[str, Matrix]  # Sparse, K × d: the other components.
    common_name: str  # That of the shared component.


class SolutionRecord(TypedDict):
    """The coefficients in the user's units, and the certificate of the problem that was solved."""

    tasks: list[Hashable]
    features: list[Hashable]
    coefficients: Array | None  # d × K. The score of a row x in task k is x·wₖ + bₖ.
    intercepts: Array  # K
    components: dict[str, Array]  # The d × K parts that sum to the coefficients.
    compact: CompactRecord | None  # If it is there, it stands for `coefficients` and `components`.
    omega_factor: Array | None  # R, with Ω = RRᵀ.
    omega_over_features: bool  # Ω is d × d, and not K × K.
    softmax: bool  # The tasks are the classes of one multinomial model.
    subspace_rank: int | None
    variables: dict[str, Array]  # The CVXPY variables that a user's terms made.
    objective: float
    lower_bound: float
    relative_gap: float
    assumption: str  # What the lower bound rests on. It is empty for a proof.
    converged: bool
    local: bool  # The model is not convex, so the optimum may be only a local one.
    method: str
    iterations: int
    history: Array  # A row for each check: the iteration, the objective and the lower bound.
    constraints: list[ConstraintRecord]
    row_multipliers: list[Array]  # For each constraint, the multipliers of its linear rows.


class MixedScalingRecord(TypedDict):
    """What a mixed model adds to the scaling. It also puts a feature of ones before the others."""

    target_centre: float  # Subtracted from the scaled targets.
    intercept_offset: float  # Added to every scaled intercept after the fit.
    task_attributes: Matrix | None  # Sparse, K × (d + 1): each task's scaled attributes.
    outliers: Array | None  # n × 2: (task, target). Such rows lost nearly all their weight.
    task_offsets: Array | None  # K: added to the intercepts, for the mean prediction to be right.


class ScalingRecord(TypedDict):
    """How the data that the model was solved on differs from the user's.

    A row x becomes (x − feature_centre) · feature_transform. In task k, the target is divided by
    target_scale[k], and the row's weight is multiplied by task_weights[k].
    """

    feature_centre: Array  # d
    feature_transform: Array  # d × d, or the vector of its diagonal.
    target_scale: Array  # K
    task_weights: Array  # K
    mixed_model: MixedScalingRecord | None


class KernelRecord(TypedDict):
    """The Nyström approximation that gives a new task its row φ of Φ, from its attributes.

    Attributes are the features that describe a task and not a row. Φ is the factor in Ω ≈ ΦΦᵀ.

    The covariance with a landmark task is the product over attributes of the Matérn kernel
    (1 + t) exp(−t), where t is the distance in that attribute times its inverse length scale.
    The vector of those covariances, times `projection`, is φ.
    """

    landmarks: list[Array]  # For each attribute, a row of coordinates for each landmark.
    inverse_length_scales: Array
    projection: Array


class PriorRecord(TypedDict):
    """The Gaussian prior of the scaled coefficients, over D = d + 1 features with the constant.

    Task k has the coefficients θ + δₖ + BΓᵀφₖ + eₖ, where φₖ is its row of Φ. The middle two cover
    only q of the features. All have mean 0 and are independent, Γ is standard normal, and

        cov(θ) = diag(shared_sd)²,   cov(eₖ) = diag(interaction_sd)²,
        cov(δₖ) = SₖLLᵀSₖ + omega_diagonal[k] BBᵀ,   Sₖ = diag(independent_scales[k]).
    """

    shared_sd: Array  # D
    random_features: Indices  # The positions of the q features. The first is 0, the intercept.
    independent_factor: Array  # L, q × q
    related_factor: Array  # B, q × r
    omega_factor: Array  # Φ, K × m
    omega_diagonal: Array  # K: Ω = ΦΦᵀ + diag(omega_diagonal).
    interaction_sd: Array  # D
    independent_scales: Array  # K × q
    new_independent_scales: Array  # q: those of a new task.
    row_sd: float  # Of an effect that a shared design's row has in all tasks. It counts as noise.
    new_level_variances: Array | None  # K: added to var(δₖ₀), for a task added in a new level.
    # Once tasks have been added: the variance of a unit effect through Ω over the earlier ones.
    first_omega_variance: float | None
    kernel: KernelRecord | None


class NoiseRecord(TypedDict):
    """The distribution of a scaled target about its score."""

    loss: object  # The call that makes it.
    variances: Array  # K + 1: of a row of the mean weight in each task, and then in a new task.
    degrees_of_freedom: Array  # K + 1, of those variances.
    mean_weight: float  # Of the training rows, in the user's units.
    n_rows: float
    overdispersion: float  # α, in the variance μ + αμ² of a count.
    residual_quantiles: Array | None  # Of the standardised leave-one-out residuals, evenly spaced.
    scale: float  # σ, of the working likelihood of Huber's loss or of a quantile.
    precisions: Array | None  # K: for the squared loss, those that the fit gave each task's rows.
    # With one count for each task, the further variance of its next score: a constant, and a
    # factor on the squared distance of the scaled features from the task's own.
    unsettled: Array | None


class FeaturesRecord(TypedDict):
    """The part that each of the D scaled features plays. −1 stands for none."""

    column: Indices  # The table's column that it came from.
    is_indicator: Mask  # It is one of a category's indicators, which sum to 1.
    is_random: Mask  # It marks a level of a grouping factor, whose entry of θ is a random effect.
    is_task_level: Mask  # It is constant within every task.
    attribute: Indices  # The kernel's attribute that it belongs to.
    level_rank: Array  # Its place among an ordered attribute's levels, or NaN.
    is_two_valued: Mask  # It takes only two values.


class CoarseSumsRecord(TypedDict):
    """Roughly how each task's scaled rows lie, which is enough for the posterior's variances.

    A row's precision is the inverse variance of the Gaussian observation that stands for it, and
    weighs it in all of these. Nothing here depends on the targets but through those precisions.
    """

    kind: Literal["coarse"]
    n_rows: Array  # K
    precision: Array  # K: the total of each task's rows.
    task_level_values: Matrix  # Sparse, K × D: the constant and the task-level features.
    described: Indices  # The p features that the next three describe.
    means: Array  # K × p, rounded. A task of few rows has those of all rows.
    sds: Array  # K × p, likewise.
    correlations: Matrix  # Sparse, p × p: within tasks, pooled and rounded.
    level_precision: Array  # D: for each remaining feature, a level, its rows' total, rounded.
    cell_precision: Matrix | None  # Sparse, K × D: the same by task, where there is an interaction.


class CalibrationRecord(TypedDict):
    """What the variance of a score lacks, if it is computed from the coarse sums.

    Order the constant and the described features with the q random ones first, p in all. Let u be a
    scaled row's values, less its task's means, over its task's sds, and then times the inverse of
    the Cholesky factor of the correlations plus 0.05 I. For features that are not random, the sd
    is the root mean square over the tasks. u₀ is the constant. A row x of task k lacks

        u[:q]ᵀ Aₖ u + u[q:]ᵀ B u[q:] + x² · levels + x₀ x · cₖ.

    The last of the K + 1 tasks is a new one, with the mean of the means and those typical sds.
    """

    tasks: Matrix  # Sparse, (K + 1) × qp: each Aₖ, row after row, rounded.
    shared: Matrix  # Sparse: B, rounded.
    levels: Array  # D, rounded.
    cells: Matrix  # Sparse, (K + 1) × D: each cₖ, rounded.
    steps: Array  # K + 2: how coarsely B and each Aₖ were rounded. Only saving again uses it.
    level_ratios: Array  # For each random level, a factor on its effect's variance, rounded.


class ExactSumsRecord(TypedDict):
    """The sums that format 2 held. Only its migration gives this record, and none is ever written.

    X is the scaled features, Z those q with a random effect and y the Gaussian observations, each
    row weighted by its precision.
    """

    kind: Literal["exact"]
    n_rows: Array  # K, estimated from the weights.
    tasks: Array  # Kq × (D + 1): Zᵀ[X y] within each task.
    total: Array  # (D + 1) × (D + 1): [X y]ᵀ[X y] over all rows.


class EstimatesRecord(TypedDict):
    """What the targets say of the effects that all tasks share."""

    shared: Array  # θ, D
    related: Array  # Γ, m × r
    # Three rows: the unshrunk estimates, their errors and their degrees of freedom, in scaled
    # targets per unit of the user's features. A column for each feature that is not random.
    fixed_effects: Array


class Format2Record(TypedDict):
    """Marks a fit from a file of format 2, which answers as its release did."""

    # For a loss other than the squared one, the posterior covariance of (θ / shared_sd, Γ).
    shared_covariance: Array | None
    tasks_differ: float  # The chance of that.
    directions: Array | None  # K × q: their inner products, times that chance, are the relatedness.


class PosteriorRecord(TypedDict):
    """A mixed model's variances, and the posterior of its effects. The tasks' are the solution."""

    prior: PriorRecord
    noise: NoiseRecord
    features: FeaturesRecord
    sums: CoarseSumsRecord | ExactSumsRecord
    calibration: CalibrationRecord | None  # None with exact sums.
    estimates: EstimatesRecord | None  # None with exact sums, from which they follow.
    log_marginal_likelihood: float  # With the log prior of the variances, up to a constant.
    # K, for labels and counts: a known task's predictions are averaged over this variance.
    score_variances: Array | None
    new_task_shift: Array  # q: added to the coefficients of a task that was not seen.
    format_2: Format2Record | None


class LinearFitRecord(TypedDict):
    """One coefficient vector for each task."""

    kind: Literal["linear"]
    model: object  # The call, with every penalty set. None if the model held a user's code.
    solution: SolutionRecord
    scaling: ScalingRecord
    feature_sd: Array  # d: the standard deviations in training.
    log_odds_scale: float  # A classifier's score times this is the log odds. Otherwise 1.
    posterior: PosteriorRecord | None


class OneVsOneRecord(TypedDict):
    """Binary fits of pairs of the classes, which are numbered from 0."""

    kind: Literal["one-vs-one"]
    tasks: list[Hashable]  # A pair's own fit omits the tasks that showed neither class.
    n_classes: int
    pair_classes: list[tuple[int, int]]  # For each fit, a < b. Its score is positive for b.
    pairs: list[LinearFitRecord]


class SoftmaxRecord(TypedDict):
    """One fit of all classes, with a column for each class of each task in turn."""

    kind: Literal["softmax"]
    tasks: list[Hashable]
    linear: LinearFitRecord


FitRecord: TypeAlias = LinearFitRecord | OneVsOneRecord | SoftmaxRecord


class ColumnRecord(TypedDict):
    """How one column of the table becomes features."""

    name: Hashable
    kind: Literal["number", "date", "duration", "category"]
    fill_value: float  # It stands in for a missing number, date or duration.
    has_missing_indicator: bool  # A second feature marks the missing cells.
    levels: list[str]  # Of a category. Each is a feature, but of two only the second.
    level_shares: list[float]  # In training. They encode a level that was not seen.
    level_order: list[str]  # Of an ordered category, from the lowest.
    decimal_mark: str | None
    dayfirst: bool | None


class TableRecord(TypedDict):
    """How a table becomes features and tasks."""

    inputs: list[Hashable]  # The names of all columns in training, or their positions.
    by_name: bool  # Columns are found by name, and not by position.
    task_column: Hashable | list[Hashable] | None
    tasks: list[Hashable]  # As first spelt in training. Later spellings are matched to these.
    dayfirst: bool | None  # For a task that is named by a date.
    missing_values: list[str]  # They stand for a gap. A number matches in any spelling.
    columns: list[ColumnRecord]
    notes: list[str]


class OriginRecord(TypedDict):
    """What the command line remembers of the training table."""

    table: str  # Its path, from the model file's folder.
    fingerprint: str  # Its size in bytes, and the SHA-256 of its first MiB.
    reading: dict[str, object]  # The options sheet, decimal, encoding, dayfirst, fill_down, ...
    outcomes: dict[str, list[str] | None]  # The options target, weight, exposure and trials.
    attributes: "pd.DataFrame | None"  # The columns of the task table that were used.


class DescriptionRecord(TypedDict):
    """What an estimator knows besides its parameters and its fit."""

    kind: Literal["regressor", "classifier"]
    table: TableRecord
    target_is_matrix: bool  # y had a column for each task.
    classes: list[Hashable] | None
    notes: list[str]
    origin: OriginRecord | None
    from_format_1: bool  # That format had no posterior, which a message then explains.


class PreprocessingRecord(DescriptionRecord):
    """What an estimator's `to_state` gives. The fields are as in `LinearFitRecord`."""

    scaling: ScalingRecord | None  # With more than two classes, only each pair has these.
    feature_sd: Array | None
    log_odds_scale: float


class EstimatorRecord(DescriptionRecord):
    """A fitted estimator."""

    parameters: dict[str, object]  # The constructor's arguments. Any left out has its default.
    unsaved_parameters: dict[str, str]  # A description of each that held a user's code.
    fit: FitRecord
