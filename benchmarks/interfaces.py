"""The main job on the simulated sample, through each way in which users call it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from callers import other_ways
from harness import Case, Inputs, run, scratch

from lc_temperature_plugin import api


def prepare(folder: Path, size: str) -> Inputs:
    return api.sample_data(folder / "sample")


def chain(inputs: Inputs, call: Callable[..., Any] = run) -> None:
    temperature, cover, model, effect = map(scratch, ("temperature.tif", "cover.tif", "model.lctm", "effect.tif"))
    call(
        "temperaturechange", BEFORE=inputs["TEMPERATURE_BEFORE"], AFTER=inputs["TEMPERATURE_AFTER"], OUTPUT=temperature
    )
    call("landcoverchange", BEFORE=inputs["COVER_BEFORE"], AFTER=inputs["COVER_AFTER"], GRID=temperature, OUTPUT=cover)
    call("train", COVER=cover, TEMPERATURE=temperature, OUTPUT=model)
    call("scenario", MODEL=model, BASELINE=inputs["COVER_AFTER"], SCENARIO=inputs["PLANS"], OUTPUT=effect)


def ready_made_model(inputs: Inputs) -> None:
    from qgis.core import QgsApplication

    outputs = QgsApplication.processingRegistry().algorithmById("lctemp:twodates").destinationParameterDefinitions()
    run(
        "twodates",
        **{date: inputs[f"COVER_{date}"] for date in ("BEFORE", "AFTER")},
        **{name: [inputs[name]] for name in ("TEMPERATURE_BEFORE", "TEMPERATURE_AFTER")},
        **{output.name(): "TEMPORARY_OUTPUT" for output in outputs if output.description() in ("Model", "Effect")},
        SCENARIO=inputs["PLANS"],
    )


def script(inputs: Inputs) -> None:
    temperature, cover, model, effect = map(scratch, ("temperature.tif", "cover.tif", "model.lctm", "effect.tif"))
    api.temperature_change(inputs["TEMPERATURE_BEFORE"], inputs["TEMPERATURE_AFTER"], temperature)
    api.land_cover_change(inputs["COVER_BEFORE"], inputs["COVER_AFTER"], cover, grid=temperature)
    api.train(cover, temperature, model)
    api.scenario(model, inputs["COVER_AFTER"], inputs["PLANS"], effect)


CASES = [
    Case(
        "interfaces",
        {"small": "the sample, from raw files to the effect map, through Processing"},
        prepare,
        chain,
        references={"The ready-made model": ready_made_model, **other_ways(chain, script)},
    )
]
