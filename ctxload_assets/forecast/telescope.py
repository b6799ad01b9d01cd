"""The method of Telescope (Bauer et al., 2020), composed from sktime parts. It is not the authors' code.

The load's logarithm is split by STL at its strongest period. ARIMA continues the trend, the season
repeats, and boosted trees learn the rest from Fourier terms and the facets.
"""

import numpy as np
from scipy.signal import periodogram
from sklearn.ensemble import HistGradientBoostingRegressor
from sktime.forecasting.arima import StatsModelsARIMA
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.compose import YfromX
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.trend import STLForecaster
from sktime.transformations.boxcox import LogTransformer
from sktime.transformations.fourier import FourierFeatures

from ctxload_assets.arrays import Floats

PERIODS = 3


def telescope(load: Floats) -> BaseForecaster:
    periods = strongest_periods(load)
    rest = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    parts = STLForecaster(
        sp=periods[0],
        forecaster_trend=StatsModelsARIMA(order=(0, 1, 1)).set_tags(**{"capability:exogenous": False}),
        forecaster_seasonal=NaiveForecaster("mean", sp=periods[0]),
        forecaster_resid=FourierFeatures(periods, [1] * len(periods), keep_original_columns=True)
        ** YfromX(rest),
    )
    return LogTransformer(offset=0.1 * float(load.mean())) * parts


def strongest_periods(load: Floats) -> list[int]:
    """In steps, strongest first, among those that the history holds at least three times."""
    frequencies, power = periodogram(load, detrend="linear", nfft=16 * len(load))
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    periods = (round(1 / frequencies[peak]) for peak in peaks[np.argsort(-power[peaks])])
    return list(dict.fromkeys(period for period in periods if 3 * period <= len(load)))[:PERIODS] or [2]
