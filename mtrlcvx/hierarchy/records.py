"""A fit's scaling and its posterior as records of the model file, and back.

`mtrlcvx.records.schema` says what each field means.
"""

from collections.abc import Hashable
from typing import cast

from ..records.calls import from_calls, to_calls
from ..records.schema import KernelRecord, PosteriorRecord, ScalingRecord
from ..solving.scaling import Scaling
from ..terms import Loss
from .gaussian import Prior
from .kernel import Kernel
from .moments import Moments
from .posterior import Posterior
from .roles import FeatureRoles
from .scaling import MixedScaling
from .task_noise import TaskNoise


def scaling_record(scaling: Scaling) -> ScalingRecord:
    record: ScalingRecord = {
        "feature_centre": scaling.centre,
        "feature_transform": scaling.transform,
        "target_scale": scaling.target_scale,
        "task_weights": scaling.task_weights,
        "mixed_model": None,
    }
    if isinstance(scaling, MixedScaling):
        record["mixed_model"] = {
            "target_centre": scaling.level,
            "intercept_offset": scaling.offset,
            "task_attributes": scaling.attributes,
            "outliers": scaling.outliers,
        }
    return record


def scaling_from(record: ScalingRecord, tasks: tuple[Hashable, ...]) -> Scaling:
    scaling = Scaling(
        names=tasks,
        centre=record["feature_centre"],
        transform=record["feature_transform"],
        target_scale=record["target_scale"],
        task_weights=record["task_weights"],
    )
    if (mixed := record["mixed_model"]) is None:
        return scaling
    return MixedScaling(
        **vars(scaling),
        level=mixed["target_centre"],
        offset=mixed["intercept_offset"],
        attributes=mixed["task_attributes"],
        outliers=mixed["outliers"],
    )


def posterior_record(posterior: Posterior) -> PosteriorRecord:
    prior, roles = posterior.prior, posterior.roles
    return {
        "kind": "information-form",
        "prior": {
            "fixed_sd": prior.common,
            "random_features": prior.varying,
            "independent_factor": prior.own,
            "related_factor": prior.related,
            "omega_factor": prior.factor,
            "omega_diagonal": prior.unexplained,
            "kernel": None if posterior.kernel is None else _kernel_record(posterior.kernel),
        },
        "noise": {
            "loss": to_calls(posterior.loss),
            "loss_divisor": posterior.unit,
            "variance": posterior.noise,
            "task_variance_ratios": posterior.task_noise.ratios,
            "task_degrees_of_freedom": posterior.task_noise.freedoms,
            "overdispersion": posterior.overdispersion,
            "mean_weight": posterior.mean_weight,
            "n_rows": posterior.n_rows,
        },
        "features": {
            "column": roles.source,
            "variance_group": roles.ridge,
            "is_indicator": roles.levels,
            "is_task_level": roles.constant,
            "attribute": roles.attribute,
            "level_rank": roles.ranks,
        },
        "task_sums": posterior.moments.tasks,
        "total_sums": posterior.moments.total,
        "marginal_deviance": posterior.deviance,
        "probability_tasks_differ": posterior.tasks_differ,
        "new_task_shift": posterior.drift,
    }


def posterior_from(record: PosteriorRecord, scaling: MixedScaling) -> Posterior:
    prior, noise, features = record["prior"], record["noise"], record["features"]
    return Posterior(
        scaling=scaling,
        prior=Prior(
            common=prior["fixed_sd"],
            varying=prior["random_features"],
            own=prior["independent_factor"],
            related=prior["related_factor"],
            factor=prior["omega_factor"],
            unexplained=prior["omega_diagonal"],
        ),
        kernel=None if prior["kernel"] is None else _kernel_from(prior["kernel"]),
        loss=cast(Loss, from_calls(noise["loss"])),
        unit=noise["loss_divisor"],
        noise=noise["variance"],
        task_noise=TaskNoise(noise["task_variance_ratios"], noise["task_degrees_of_freedom"]),
        overdispersion=noise["overdispersion"],
        mean_weight=noise["mean_weight"],
        n_rows=noise["n_rows"],
        roles=FeatureRoles(
            varying=prior["random_features"],
            source=features["column"],
            ridge=features["variance_group"],
            levels=features["is_indicator"],
            constant=features["is_task_level"],
            attribute=features["attribute"],
            ranks=features["level_rank"],
        ),
        moments=Moments(tasks=record["task_sums"], total=record["total_sums"]),
        deviance=record["marginal_deviance"],
        tasks_differ=record["probability_tasks_differ"],
        drift=record["new_task_shift"],
    )


def _kernel_record(kernel: Kernel) -> KernelRecord:
    return {
        "landmarks": kernel.landmarks,
        "inverse_length_scales": kernel.rates,
        "projection": kernel.whitener,
    }


def _kernel_from(record: KernelRecord) -> Kernel:
    return Kernel(record["landmarks"], record["inverse_length_scales"], record["projection"])
