"""A fit's scaling and its posterior as records of the model file, and back.

`mtrlcvx.records.schema` says what each field means.
"""

from collections.abc import Hashable
from typing import cast

import numpy as np

from ..records.calls import from_calls, to_calls
from ..records.schema import (
    FeaturesRecord,
    KernelRecord,
    NoiseRecord,
    PosteriorRecord,
    PriorRecord,
    ScalingRecord,
)
from ..solving.scaling import Scaling
from ..terms import Loss
from .calibrating import calibrated
from .calibration import Calibration
from .coarse_sums import coarsened, expanded, frame_of
from .covariance import Covariance
from .format_2 import directions
from .kernel import Kernel
from .posterior import Features, FixedEffects, Format2, Noise, Posterior, Prior, Sums
from .scaling import MixedScaling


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
            "task_offsets": scaling.task_offsets,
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
        task_offsets=mixed["task_offsets"],
    )


def posterior_record(posterior: Posterior, covariance: Covariance) -> PosteriorRecord:
    """The posterior as a record. It holds the fixed effects, which its coarse sums cannot give."""
    prior, noise, features = posterior.prior, posterior.noise, posterior.features
    old, sums = posterior.format_2, coarsened(posterior)
    coarse = Covariance(prior, expanded(sums, prior.varying), features)
    calibration = calibrated(posterior, covariance, coarse, frame_of(sums, prior.varying))
    assert posterior.fixed_effects is not None
    assert posterior.new_task_shift is not None
    return {
        "prior": {
            "shared_sd": prior.shared_sd,
            "random_features": prior.varying,
            "independent_factor": prior.own,
            "related_factor": prior.related,
            "omega_factor": prior.factor,
            "omega_diagonal": prior.unexplained,
            "interaction_sd": prior.interaction_sd,
            "independent_scales": prior.own_scales,
            "new_independent_scales": prior.new_own_scales,
            "row_sd": prior.row_sd,
            "new_level_variances": prior.new_level_variances,
            "first_omega_variance": prior.first_omega_variance,
            "kernel": None if prior.kernel is None else _kernel_record(prior.kernel),
        },
        "noise": {
            "loss": to_calls(noise.loss),
            "variances": noise.variances,
            "degrees_of_freedom": noise.degrees_of_freedom,
            "mean_weight": noise.mean_weight,
            "n_rows": noise.n_rows,
            "overdispersion": noise.overdispersion,
            "residual_quantiles": noise.residual_quantiles,
            "scale": noise.scale,
            "precisions": noise.precisions,
            "unsettled": noise.unsettled,
        },
        "features": {
            "column": features.column,
            "is_indicator": features.is_indicator,
            "is_random": features.is_random,
            "is_task_level": features.is_task_level,
            "attribute": features.attribute,
            "level_rank": features.rank,
            "is_two_valued": features.is_two_valued,
        },
        "sums": sums,
        "calibration": {
            "tasks": calibration.tasks,
            "shared": calibration.shared,
            "levels": calibration.levels,
            "cells": calibration.cells,
            "steps": calibration.steps,
            "level_ratios": calibration.level_ratios,
        },
        "estimates": {
            "shared": posterior.shared_mean,
            "related": posterior.related_mean,
            "fixed_effects": np.array(posterior.fixed_effects),
        },
        "log_marginal_likelihood": posterior.log_marginal_likelihood,
        "score_variances": posterior.score_variances,
        "new_task_shift": posterior.new_task_shift,
        "format_2": None
        if old is None
        else {
            "shared_covariance": old.covariance,
            "tasks_differ": old.tasks_differ,
            "directions": old.directions,
        },
    }


def posterior_from(record: PosteriorRecord, scaling: MixedScaling) -> Posterior:
    prior, noise = _prior_from(record["prior"]), _noise_from(record["noise"])
    features, given = _features_from(record["features"]), record["sums"]
    estimates = record["estimates"]
    old = record["format_2"]
    format_2 = (
        Format2(old["shared_covariance"], old["tasks_differ"], old["directions"]) if old else None
    )
    calibration = None
    if given["kind"] == "coarse":
        assert estimates is not None
        assert record["calibration"] is not None
        calibration = Calibration(frame_of(given, prior.varying), **record["calibration"])
        sums, effects = expanded(given, prior.varying), FixedEffects(*estimates["fixed_effects"])
        means = estimates["shared"], estimates["related"]
    else:
        sums, effects = Sums(given["tasks"], given["total"], given["n_rows"]), None
        covariance = Covariance(prior, sums, features)
        means = covariance.split(covariance.mean)
    posterior = Posterior(
        scaling=scaling,
        features=features,
        prior=prior,
        noise=noise,
        sums=sums,
        shared_mean=means[0],
        related_mean=means[1],
        log_marginal_likelihood=record["log_marginal_likelihood"],
        fixed_effects=effects,
        new_task_shift=record["new_task_shift"],
        score_variances=record["score_variances"],
        # What a file already holds of a task may be saved again.
        hide_their_rows=np.full(len(sums.counts), calibration is not None),
        calibration=calibration,
        format_2=format_2,
    )
    if format_2 is not None and given["kind"] == "exact":
        # A file that is saved again lacks the exact sums, so what rests on them is kept.
        posterior.format_2 = format_2._replace(
            covariance=None if noise.loss.quadratic else covariance.shared,
            directions=directions(posterior, covariance, covariance.own_means()),
        )
    return posterior


def _features_from(record: FeaturesRecord) -> Features:
    return Features(
        column=record["column"],
        is_indicator=record["is_indicator"],
        is_random=record["is_random"],
        is_task_level=record["is_task_level"],
        attribute=record["attribute"],
        rank=record["level_rank"],
        is_two_valued=record["is_two_valued"],
    )


def _prior_from(record: PriorRecord) -> Prior:
    return Prior(
        shared_sd=record["shared_sd"],
        varying=record["random_features"],
        own=record["independent_factor"],
        related=record["related_factor"],
        factor=record["omega_factor"],
        unexplained=record["omega_diagonal"],
        interaction_sd=record["interaction_sd"],
        own_scale=record["independent_scales"],
        new_own_scale=record["new_independent_scales"],
        row_sd=record["row_sd"],
        new_level_variances=record["new_level_variances"],
        first_omega_variance=record["first_omega_variance"],
        kernel=None if record["kernel"] is None else _kernel_from(record["kernel"]),
    )


def _noise_from(record: NoiseRecord) -> Noise:
    return Noise(
        loss=cast(Loss, from_calls(record["loss"])),
        variances=record["variances"],
        degrees_of_freedom=record["degrees_of_freedom"],
        mean_weight=record["mean_weight"],
        n_rows=record["n_rows"],
        overdispersion=record["overdispersion"],
        residual_quantiles=record["residual_quantiles"],
        scale=record["scale"],
        precisions=record["precisions"],
        unsettled=record["unsettled"],
    )


def _kernel_record(kernel: Kernel) -> KernelRecord:
    return {
        "landmarks": kernel.landmarks,
        "inverse_length_scales": kernel.rates,
        "projection": kernel.whitener,
    }


def _kernel_from(record: KernelRecord) -> Kernel:
    return Kernel(record["landmarks"], record["inverse_length_scales"], record["projection"])
